"""Sums in a fixed order. A BLAS product would give a pair other bits in a batch of another size."""

import math

import numpy as np

from pipeline.api import Array, compiled


@compiled
def product(inputs: Array, weights: Array) -> Array:
    outputs = np.zeros((inputs.shape[0], weights.shape[1]), np.float32)
    for row in range(inputs.shape[0]):
        for at in range(inputs.shape[1]):
            value = inputs[row, at]
            if value != 0:
                for column in range(weights.shape[1]):
                    outputs[row, column] += value * weights[at, column]
    return outputs


@compiled
def pooled(evidence: Array, shares: Array) -> Array:
    pairs, fields, amounts = evidence.shape
    sums = np.zeros((pairs, shares.shape[1], amounts), np.float32)
    for pair in range(pairs):
        for field in range(fields):
            for amount in range(amounts):
                value = evidence[pair, field, amount]
                if value != 0:
                    for channel in range(shares.shape[1]):
                        sums[pair, channel, amount] += value * shares[field, channel]
    return sums


@compiled
def logistic(logits: Array) -> Array:
    probabilities = np.empty(len(logits))
    for at in range(len(logits)):
        probabilities[at] = round(1 / (1 + math.exp(-np.float64(logits[at]))), 6)
    return probabilities
