"""Turns the loops of plugins into machine code."""
