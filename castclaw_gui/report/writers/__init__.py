"""Writes a report as PDF, xlsx or JSON, and a forecast as CSV."""
