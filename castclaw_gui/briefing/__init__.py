"""Reads the closures, events and bounds that a pasted text states. It needs no language model."""
