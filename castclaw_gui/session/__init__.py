"""Handles the analyst's requests: files, messages, pending changes and verification."""
