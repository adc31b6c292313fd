"""Verifies a project's hashes, versions and model outputs."""
