"""Forecasters that run a model file: Chronos-2 and the user's own."""
