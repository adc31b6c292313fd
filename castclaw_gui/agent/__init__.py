"""The loop that checks a forecast, tests candidates and stops."""
