"""Corrections, intervals, overrides and constraints on a point forecast."""
