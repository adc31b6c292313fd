"""Evaluation windows, the data known about their cells, and error metrics."""
