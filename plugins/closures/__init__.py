"""The built-in closures."""
