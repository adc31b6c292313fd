"""The selected cells of a measure by group and period, and what they are compared with."""
