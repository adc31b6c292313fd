"""Reads files and updates into a project."""
