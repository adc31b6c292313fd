"""The members of a panel's ensemble, their weights and its bands, on arrays of series."""
