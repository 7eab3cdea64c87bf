"""Data sets and the three things that can be done with them: map, group and look up."""
