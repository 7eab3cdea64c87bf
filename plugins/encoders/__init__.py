"""Linking without showing names: the encoder, and the blocker and comparator for its files."""
