"""Metrics, and the phases of the smaller tasks."""
