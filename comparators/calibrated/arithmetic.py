"""Matrix products that add in a fixed order.

BLAS orders its additions by the size of the batch, so a pair's score would depend in its last bits
on which other pairs were scored with it.
"""

import numpy as np

from pipeline.api import Array, precompiled


def product(inputs: Array, weights: Array) -> Array:
    outputs = np.zeros((len(inputs), weights.shape[1]), np.float32)
    inputs, weights = (np.ascontiguousarray(one, np.float32) for one in (inputs, weights))
    add_products(inputs, weights, outputs)
    return outputs


def pooled(pair_features: Array, shares: Array) -> Array:
    """Sum each pair's features over its fields, weighted by each field's share in each channel.

    The inputs have the shapes [pairs, fields, features] and [fields, channels]. The result has the
    shape [pairs, channels, features].
    """
    pairs, fields, width = pair_features.shape
    by_field = pair_features.transpose(1, 0, 2).reshape(fields, pairs * width)
    return product(shares.T, by_field).reshape(shares.shape[1], pairs, width).transpose(1, 0, 2)


@precompiled
def add_products(inputs: Array, weights: Array, outputs: Array) -> None:
    """Add `inputs @ weights` to `outputs`. The loop takes four rows at a time, for speed."""
    depth = len(weights)
    for row in range(len(inputs)):
        x = inputs[row]
        out = outputs[row]
        for at in range(0, depth - 3, 4):
            a, b, c, d = x[at], x[at + 1], x[at + 2], x[at + 3]
            p, q, r, s = weights[at], weights[at + 1], weights[at + 2], weights[at + 3]
            for column in range(len(out)):
                out[column] += (a * p[column] + b * q[column]) + (c * r[column] + d * s[column])
        for at in range(depth - depth % 4, depth):
            a = x[at]
            p = weights[at]
            for column in range(len(out)):
                out[column] += a * p[column]
