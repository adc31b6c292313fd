"""Compares the supplied forecasts, the models and the delivered forecast on past windows."""
