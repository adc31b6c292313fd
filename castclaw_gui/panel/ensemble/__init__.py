"""The statistical forecast of a panel, before any override or constraint."""
