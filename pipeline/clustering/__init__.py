"""Graph algorithms and constraints that several phases use."""
