"""The linear models that are fitted to each table."""

import numpy as np

from pipeline.api import Array

from .profile import LINEAR_AMOUNTS

MOST_PAIRS_FITTED = 15_000


def fit_linear(evidence: Array, wanted: Array, ridge: float) -> Array:
    some = slice(None, None, len(evidence) // MOST_PAIRS_FITTED + 1)
    amounts = evidence[some][:, :, LINEAR_AMOUNTS]
    flat = amounts.reshape(len(amounts), evidence.shape[1] * len(LINEAR_AMOUNTS))
    return fit_logistic(flat, wanted[some], ridge)


def fit_logistic(inputs: Array, wanted: Array, ridge: float) -> Array:
    """By Newton's method. The last coefficient is the intercept."""
    inputs = np.column_stack([inputs, np.ones(len(inputs))])
    penalties = np.append(np.full(inputs.shape[1] - 1, ridge), 0.05)
    coefficients = np.zeros(inputs.shape[1])
    for _ in range(8):
        expected = 1 / (1 + np.exp(-np.clip(inputs @ coefficients, -30, 30)))
        scaled = inputs * np.sqrt(expected * (1 - expected))[:, None]
        slope = inputs.T @ (expected - wanted) + penalties * coefficients
        coefficients -= np.linalg.solve(scaled.T @ scaled + np.diag(penalties), slope)
    return coefficients


def blend(inputs: list[Array], coefficients: Array) -> Array:
    """Such a model's logits, added up input by input so that the batch cannot matter."""
    logits = np.full(len(inputs[0]), coefficients[-1], float)
    for values, coefficient in zip(inputs, coefficients[:-1], strict=False):
        logits += values * np.float64(coefficient)
    return logits


def logits_of(scores: Array) -> Array:
    found: Array = np.log((scores + 1e-7) / (1 + 1e-7 - scores))
    return found


def probabilities(logits: Array) -> Array:
    found: Array = (1 / (1 + np.exp(-np.clip(logits, -30, 30)))).round(6)
    return found
