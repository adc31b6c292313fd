"""Corrections: each pattern is a set of regressors for the errors of earlier windows."""
