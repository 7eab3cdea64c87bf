"""Invents labelled tables, and fits the calibrated comparator's networks to them."""
