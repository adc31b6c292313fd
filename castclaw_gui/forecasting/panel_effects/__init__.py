"""The effects of known columns and of the calendar, estimated for all series of a panel at once."""
