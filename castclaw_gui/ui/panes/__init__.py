"""The views of a project. Each is a projection of its state."""
