"""The widgets of the planning grid."""
