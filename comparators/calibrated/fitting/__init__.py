"""Learns a table's statistics from a sample of its pairs. `training/` fits the network."""
