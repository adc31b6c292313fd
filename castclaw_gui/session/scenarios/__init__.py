"""Defines, evaluates and exports scenarios, and runs the weather replay."""
