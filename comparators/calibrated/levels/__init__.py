"""Comparison levels for each role, and the score bounds that their match weights give."""
