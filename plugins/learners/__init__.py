"""Plugins that learn from verdicts."""
