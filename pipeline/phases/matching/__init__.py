"""The phases from files to clusters."""
