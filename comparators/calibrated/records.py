"""Packed records, and what can be measured of their pairs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from pipeline.api import Array, Ragged, Stored, Table

from .agreement import Tally
from .alignment import Pair
from .amounts import AMOUNTS
from .evidence import Found, Sums, measure
from .facts import NO_FACTS, Facts
from .profile import Profile
from .token_layout import TOKEN


@dataclass(frozen=True)
class Records:
    tokens: Ragged
    letters: Ragged
    numbers: Array | None = None  # of the records, unless all are here

    @classmethod
    def mapped(cls, packed: Stored, size: int) -> Self:
        return cls(packed.ragged("tokens", size, TOKEN), packed.ragged("letters", size))

    @classmethod
    def among(cls, packed: Table, wanted: pl.Series) -> Self:
        """The wanted ones, in memory."""
        found = wanted.unique().sort().to_frame("record")
        found = found.join(packed, on="record", how="left", maintain_order="left")
        tokens, letters = (found[name].fill_null(b"") for name in ("tokens", "letters"))
        return cls(Ragged.of(tokens, TOKEN), Ragged.of(letters), found["record"].to_numpy())

    def measure(
        self,
        pairs: Table,
        profile: Profile,
        in_full: bool = False,
        beliefs: Array | None = None,
        room: Pair | None = None,
        facts: Facts | None = None,
    ) -> Found:
        """Only `facts` get levels. A `room` is left as the last pair was aligned in it."""
        ends = [pairs[end].to_numpy().astype(np.int64) for end in ("left", "right")]
        if self.numbers is not None:
            ends = [np.searchsorted(self.numbers, end) for end in ends]
        starts, fields = self.tokens.starts, len(profile.fields)
        longest = sum((starts[end + 1] - starts[end]).max(initial=0) for end in ends)
        sums = Sums(*(np.zeros((2, rows, 2), np.float32) for rows in (profile.columns, fields)))
        schema = (facts or NO_FACTS).schema
        by_fact = pairs.height if facts else 0, len(schema.styles)
        found = Found(
            np.empty(pairs.height, np.float32),
            np.empty(pairs.height),
            np.zeros((pairs.height if in_full else 1, fields, AMOUNTS), np.float32),
            np.zeros((2, 0 if beliefs is None else len(self.tokens.values))),
            np.empty(by_fact, np.uint8),
            np.empty(by_fact, np.float32),
        )
        beliefs = np.array([] if beliefs is None else beliefs, float)
        left, right = ends
        room = room or Pair.room(longest + 1)
        known = self.tokens, self.letters, profile.habits
        measure(left, right, beliefs, *known, room, sums, schema, Tally.room(by_fact[1]), found)
        return found
