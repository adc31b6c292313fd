"""The combination of supplied forecasts and our models, with weights learnt from past errors."""
