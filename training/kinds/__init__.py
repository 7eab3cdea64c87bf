"""A generator for each kind of entity that an invented table can list."""
