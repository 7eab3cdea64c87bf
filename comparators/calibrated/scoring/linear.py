"""Logistic regressions that are fitted to each table, as cheap stand-ins for the network."""

import numpy as np

from pipeline.api import Array

from ..features.table_model import LINEAR_FEATURES

MAX_PAIRS_FITTED = 15_000


def fit_linear(pair_features: Array, targets: Array, ridge: float) -> Array:
    """Fit the `LINEAR_FEATURES` of every field to the target probabilities."""
    rows = slice(None, None, len(pair_features) // MAX_PAIRS_FITTED + 1)
    inputs = pair_features[rows][:, :, LINEAR_FEATURES]
    flat = inputs.reshape(len(inputs), pair_features.shape[1] * len(LINEAR_FEATURES))
    return fit_logistic(flat, targets[rows], ridge)


def fit_logistic(inputs: Array, targets: Array, ridge: float) -> Array:
    """Return the coefficients of a ridge logistic regression, with the intercept last."""
    inputs = np.column_stack([inputs, np.ones(len(inputs))])
    penalties = np.append(np.full(inputs.shape[1] - 1, ridge), 0.05)
    coefficients = np.zeros(inputs.shape[1])
    # Newton's method
    for _ in range(8):
        expected = 1 / (1 + np.exp(-np.clip(inputs @ coefficients, -30, 30)))
        scaled = inputs * np.sqrt(expected * (1 - expected))[:, None]
        slope = inputs.T @ (expected - targets) + penalties * coefficients
        coefficients -= np.linalg.solve(scaled.T @ scaled + np.diag(penalties), slope)
    return coefficients


def blend(inputs: list[Array], coefficients: Array) -> Array:
    """Return a regression's logits. They are added input by input, so the batch cannot matter."""
    logits = np.full(len(inputs[0]), coefficients[-1], float)
    for values, coefficient in zip(inputs, coefficients[:-1], strict=False):
        logits += values * np.float64(coefficient)
    return logits
