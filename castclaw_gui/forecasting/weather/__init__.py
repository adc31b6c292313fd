"""Weather columns: their detection, their climatology, and the replay of past years."""
