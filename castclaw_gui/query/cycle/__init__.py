"""The figures of a planning cycle: changes, accuracy, exceptions and the tables of layouts."""
