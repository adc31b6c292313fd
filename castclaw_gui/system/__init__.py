"""Operating-system services. This is the lowest layer."""
