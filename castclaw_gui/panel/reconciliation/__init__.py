"""Forecasts of aggregates, and their reconciliation with the forecasts of the series."""
