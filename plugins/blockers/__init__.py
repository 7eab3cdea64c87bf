"""The built-in blockers."""
