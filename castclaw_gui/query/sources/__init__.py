"""Reads each measure from the record, as an array of series by cells."""
