"""The tab of the scenarios and the weather replay."""
