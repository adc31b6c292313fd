"""Builds reports from a project's record, and writes them and the forecast as files."""
