"""Packs tokens into arrays, and matches the tokens of one record with those of another."""
