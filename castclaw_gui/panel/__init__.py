"""Runs the agent on each of many series, and combines the results."""
