"""Context from outside a series' file: calendars, notes, skills and web search."""
