"""Words the result of a query for the analyst."""
