"""Splits the difference between two figures into its causes."""
