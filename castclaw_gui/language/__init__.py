"""Parses a message into commands, without a language model."""
