"""The commands, queries and actions that the language model may call."""
