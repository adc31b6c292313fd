"""The numerical methods behind the classical forecasters, on plain arrays."""
