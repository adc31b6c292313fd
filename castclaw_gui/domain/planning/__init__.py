"""The values of demand planning: hierarchies, product changes, cycles and export layouts."""
