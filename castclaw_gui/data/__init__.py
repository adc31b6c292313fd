"""Converts a user's file to a dataset on a regular time grid."""
