"""Joint sample paths of a forecast, from which aggregates get their bands and probabilities."""
