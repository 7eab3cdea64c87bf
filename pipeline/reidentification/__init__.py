"""Finds the records of a previous run among the current ones, even if they were edited."""
