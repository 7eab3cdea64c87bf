"""Clerical review: the questions for a person, and the answers."""
