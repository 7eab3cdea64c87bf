"""The databases that can be read from and written to."""
