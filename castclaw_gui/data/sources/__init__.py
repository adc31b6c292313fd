"""Merges the rows of a source's successive files."""
