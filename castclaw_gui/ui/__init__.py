"""The window: chat, plots and timeline."""
