"""The built-in menders."""
