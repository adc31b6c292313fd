"""What the analyst needs to know of the active forecast, as plain data."""
