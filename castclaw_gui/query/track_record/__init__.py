"""Scores the issued forecasts, their rivals and their overrides against the actuals."""
