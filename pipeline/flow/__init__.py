"""Partitioned data sets and their three operations: map, group and look up."""
