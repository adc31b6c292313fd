"""Decodes each file format into cells of text."""
