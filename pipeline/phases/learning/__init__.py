"""The phases that choose questions for a person, and that learn from the answers."""
