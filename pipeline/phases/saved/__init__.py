"""The phases that bring a saved result back, and look records up in it."""
