"""The forecasters, their interface and their registry."""
