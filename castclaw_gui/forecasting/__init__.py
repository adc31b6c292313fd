"""Forecasters, recipes, windows, metrics and intervals."""
