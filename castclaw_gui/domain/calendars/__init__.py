"""A series' own calendar: periods of unequal length, closed times and named blocks."""
