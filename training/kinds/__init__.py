"""The kinds of thing that a table can list."""
