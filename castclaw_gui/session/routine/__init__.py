"""Unattended updates: remembered outputs, alerts and templates."""
