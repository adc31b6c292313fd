"""Named scenarios and the weather replay, as tables and sentences."""
