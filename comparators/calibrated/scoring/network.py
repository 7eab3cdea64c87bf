"""The small neural network that turns a pair's features into a match probability.

`training/` fits it on synthetic tables only. To work for any columns, it first uses the field
features to give each field a share in each of a few channels. It then sums the pair features by
channel, and reads those sums together with the neighbour and table features (the context).
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from pipeline.api import Array, Table

from ..alignment.token_layout import LEADING_SLOTS
from ..arithmetic import pooled, product
from ..features import feature_names, pair_feature
from ..features.table_model import TableModel
from ..logits import probabilities

WEIGHTS = Path(__file__).parents[1] / "networks.npz"
SURE = 3.5  # beyond this logit, the first member of the ensemble decides alone
Weights = Mapping[str, Any]


@dataclass(frozen=True)
class Arithmetic:
    """The array operations that the network needs: NumPy's for scoring, JAX's for training."""

    arrays: ModuleType
    product: Callable[[Any, Any], Any]  # [rows, in] and [in, out]
    pooled: Callable[[Any, Any], Any]  # [pairs, fields, features] and [fields, channels]


def logits(
    weights: Weights,
    field_features: Any,
    typical: Any,
    pair_features: Any,
    context: Any,
    backend: Arithmetic,
) -> Any:
    """Return one member's logit for each pair.

    `typical` holds the pair features of this table's average match and average near miss.
    """
    xp = backend.arrays

    def layer(name: str, inputs: Any) -> Any:
        return backend.product(inputs, weights[name]) + weights[f"{name} bias"]

    gates = layer("channels", xp.maximum(layer("field", field_features), 0))
    shares = 0.5 + 0.5 * gates / (1 + xp.abs(gates))
    # Three channels are fixed: a cell's first word, its leading words, and all the rest.
    leading = field_features[:, :LEADING_SLOTS].sum(axis=1, keepdims=True).round().clip(0, 1)
    shares = xp.concatenate(
        [shares * shares * 2, field_features[:, :1].round().clip(0, 1), leading, 1 - leading],
        axis=1,
    )
    sums = backend.pooled(pair_features, shares)
    typical_ratios = _ratios(backend.pooled(typical, shares), xp).reshape(1, -1)
    squashed = (xp.sqrt(sums + 0.25) - 0.5).reshape(len(sums), -1)
    first = layer("pair", xp.concatenate([squashed, _ratios(sums, xp), context], axis=1))
    hidden = xp.maximum(first + backend.product(typical_ratios, weights["table"]), 0)
    return layer("output", xp.maximum(layer("hidden", hidden), 0))[:, 0]


def _ratios(sums: Any, xp: ModuleType) -> Any:
    """Return, for each channel, agreement against each kind of disagreement, from -1 to 1."""
    agreed = sums[:, :, pair_feature.AGREED]
    against = (
        pair_feature.CONFLICT,
        pair_feature.LIGHTER_UNMATCHED,
        pair_feature.HEAVIER_UNMATCHED,
    )
    return xp.concatenate(
        [2 * agreed / (agreed + sums[:, :, at] + 0.02) - 1 for at in against], axis=1
    )


@dataclass(frozen=True)
class Network:
    """An ensemble whose members have the same shape."""

    members: Sequence[Weights]

    def probabilities(
        self, pairs: Table, pair_features: Array, context: Array, table_model: TableModel
    ) -> Array:
        exact = Arithmetic(np, product, pooled)

        def member_logits(member: Weights, rows: Array | slice) -> Array:
            inputs = (
                table_model.field_features,
                table_model.typical,
                pair_features[rows],
                context[rows],
            )
            return np.asarray(logits(member, *inputs, exact), float)

        first, *others = self.members
        result = member_logits(first, slice(None))
        if len(unsure := np.flatnonzero(abs(result) < SURE)):
            more = sum(member_logits(member, unsure) for member in others)
            result[unsure] = (result[unsure] + more) / len(self.members)
        return probabilities(result)


@functools.cache
def shipped_networks() -> tuple[Network, Network]:
    """Load the network for the first round, and the one for later rounds."""
    with np.load(WEIGHTS) as file:
        if file["features"].tolist() != feature_names.ALL:
            raise ValueError(f"{WEIGHTS} was fitted to other features. Run `python -m training`.")
        first, later = (
            {
                name.partition("/")[2]: file[name].astype(np.float32)
                for name in file
                if name.startswith(stage)
            }
            for stage in ("first/", "later/")
        )
    return from_stacked(first), from_stacked(later)


def from_stacked(weights: Weights) -> Network:
    """Return the ensemble whose members' weights are stacked along the first axis."""
    members = range(len(weights["output"]))
    return Network([{name: stack[member] for name, stack in weights.items()} for member in members])
