"""The figures of the planning grid: nodes of a hierarchy by periods."""
