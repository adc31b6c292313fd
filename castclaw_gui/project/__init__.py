"""A project's record: its events, the state projected from them, and their storage."""
