"""Sums in a fixed order. A BLAS product would give a pair other bits in a batch of another size."""

import numpy as np

from pipeline.api import Array, compiled_bare


def product(inputs: Array, weights: Array) -> Array:
    outputs = np.zeros((len(inputs), weights.shape[1]), np.float32)
    inputs, weights = (np.require(one, np.float32, ["C", "W"]) for one in (inputs, weights))
    add_products(inputs, weights, outputs)
    return outputs


def pooled(evidence: Array, shares: Array) -> Array:
    """From [pairs, fields, amounts] and [fields, channels], [pairs, channels, amounts]."""
    pairs, fields, amounts = evidence.shape
    by_field = evidence.transpose(1, 0, 2).reshape(fields, pairs * amounts)
    return product(shares.T, by_field).reshape(shares.shape[1], pairs, amounts).transpose(1, 0, 2)


@compiled_bare
def add_products(inputs: Array, weights: Array, outputs: Array) -> None:
    depth = len(weights)
    for row in range(len(inputs)):
        x, out = inputs[row], outputs[row]
        for at in range(0, depth - 3, 4):
            a, b, c, d = x[at], x[at + 1], x[at + 2], x[at + 3]
            p, q, r, s = weights[at], weights[at + 1], weights[at + 2], weights[at + 3]
            for column in range(len(out)):
                out[column] += (a * p[column] + b * q[column]) + (c * r[column] + d * s[column])
        for at in range(depth - depth % 4, depth):
            a, p = x[at], weights[at]
            for column in range(len(out)):
                out[column] += a * p[column]
