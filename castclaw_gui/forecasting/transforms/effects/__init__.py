"""Estimates the effects that the `drivers` and `special_days` transforms take out."""
