"""One reader for each kind of clause."""
