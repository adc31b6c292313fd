"""Properties of a series that its values and name show: closed periods and natural bounds."""
