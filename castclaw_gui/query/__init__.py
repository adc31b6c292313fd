"""Computes answers and scores from a project's state, without changing it."""
