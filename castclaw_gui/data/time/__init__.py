"""Parses a table's times, and fits a grid to them."""
