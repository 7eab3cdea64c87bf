"""The formats of result tables."""
