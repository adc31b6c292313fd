"""Reads overrides from a CSV file or a workbook."""
