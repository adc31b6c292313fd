"""Reversible changes to the models' input: take an effect out, forecast, and put it back."""
