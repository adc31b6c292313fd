"""Frozen values that every layer shares: datasets, tasks, commands and recipes."""
