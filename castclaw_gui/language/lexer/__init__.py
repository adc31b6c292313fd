"""Normalizes a message, and marks its numbers, dates and names."""
