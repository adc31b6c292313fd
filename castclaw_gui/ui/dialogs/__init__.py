"""The dialogs. Every command that can be typed also has a form."""
