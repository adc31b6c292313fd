"""Turns the statistical forecast of a panel and the statements in force into its plan."""
