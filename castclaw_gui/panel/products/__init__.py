"""Applies successions, launches and phase-outs to the statistical forecast of a panel."""
