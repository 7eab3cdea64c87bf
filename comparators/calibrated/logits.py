"""Conversions between probabilities and logits (log odds)."""

import numpy as np

from pipeline.api import Array


def logits_of(scores: Array) -> Array:
    logits: Array = np.log((scores + 1e-7) / (1 + 1e-7 - scores))
    return logits


def probabilities(logits: Array) -> Array:
    """Return the probabilities for these logits, rounded so that every CPU gives the same."""
    scores: Array = (1 / (1 + np.exp(-np.clip(logits, -30, 30)))).round(6)
    return scores
