"""The small network that turns a pair's description into a probability.

`training/` fits it, on invented tables alone. Its first part gives each field a share in each of a
few channels, from the field's traits; its second reads the evidence that the channels add up to.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from pipeline.api import Array, Table

from . import amounts, features
from .linear import probabilities
from .profile import Profile
from .token_layout import LEADING_SLOTS

WEIGHTS = Path(__file__).with_name("networks.npz")
SURE = 3.5  # past this logit, the first member is not given a second opinion
Weights = Mapping[str, Any]


@dataclass(frozen=True)
class Arithmetic:
    """What the network needs of a library, so that one definition serves use and training."""

    arrays: ModuleType
    product: Callable[[Any, Any], Any]  # [rows, in] and [in, out]
    pooled: Callable[[Any, Any], Any]  # [pairs, fields, amounts] and [fields, channels]


def logits(
    w: Weights, traits: Any, typical: Any, evidence: Any, context: Any, do: Arithmetic
) -> Any:
    xp = do.arrays

    def layer(name: str, inputs: Any) -> Any:
        return do.product(inputs, w[name]) + w[f"{name} bias"]

    leanings = layer("channels", xp.maximum(layer("traits", traits), 0))
    shares = 0.5 + 0.5 * leanings / (1 + xp.abs(leanings))
    # Three channels are fixed: a cell's first word, its leading words, and all the rest.
    leading = traits[:, :LEADING_SLOTS].sum(axis=1, keepdims=True).round().clip(0, 1)
    shares = xp.concatenate(
        [shares * shares * 2, traits[:, :1].round().clip(0, 1), leading, 1 - leading], axis=1
    )
    sums = do.pooled(evidence, shares)
    usual = _ratios(do.pooled(typical, shares), xp).reshape(1, -1)
    squashed = (xp.sqrt(sums + 0.25) - 0.5).reshape(len(sums), -1)
    first = layer("pair", xp.concatenate([squashed, _ratios(sums, xp), context], axis=1))
    hidden = xp.maximum(first + do.product(usual, w["table"]), 0)
    return layer("verdict", xp.maximum(layer("hidden", hidden), 0))[:, 0]


def _ratios(sums: Any, xp: ModuleType) -> Any:
    agreed = sums[:, :, amounts.AGREED]
    against = (amounts.CONFLICT, amounts.LIGHTER_UNFOUND, amounts.HEAVIER_UNFOUND)
    return xp.concatenate(
        [2 * agreed / (agreed + sums[:, :, at] + 0.02) - 1 for at in against], axis=1
    )


@dataclass(frozen=True)
class Network:
    members: Sequence[Weights]

    def probabilities(
        self, pairs: Table, evidence: Array, context: Array, profile: Profile
    ) -> Array:
        from .arithmetic import pooled, product

        exact = Arithmetic(np, product, pooled)

        def opinion(member: Weights, rows: Array | slice) -> Array:
            inputs = profile.traits, profile.typical, evidence[rows], context[rows]
            return np.asarray(logits(member, *inputs, exact), float)

        first, *others = self.members
        found = opinion(first, slice(None))
        if len(unsure := np.flatnonzero(abs(found) < SURE)):
            more = sum(opinion(member, unsure) for member in others)
            found[unsure] = (found[unsure] + more) / len(self.members)
        return probabilities(found)


@functools.cache
def shipped_networks() -> tuple[Network, Network]:
    """For the first round, and for later ones."""
    with np.load(WEIGHTS) as file:
        if file["features"].tolist() != features.ALL:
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
    members = range(len(weights["verdict"]))
    return Network([{name: stack[member] for name, stack in weights.items()} for member in members])
