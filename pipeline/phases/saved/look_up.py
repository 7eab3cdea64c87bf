"""Finds the best matches of any records in a table, with its index and its fitted plugins."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from pipeline.api import (
    Array,
    Blocker,
    Comparator,
    LookUp,
    Stored,
    Table,
    Tokenizer,
    Work,
    runs,
)
from pipeline.flow.arrays import concat_on_disk
from pipeline.phases.matching.tokens import tokenizing
from pipeline.protocols.outcomes import CountedTokens


@dataclass
class Finder:
    """It can be sent to a worker, and called from several threads."""

    size: int
    columns: list[str]
    records: Stored
    tokens: Stored
    vocabulary: Stored
    tokens_of: Callable[[Table], Table]
    candidates_of: Callable[[Table], Table]
    scores_of: Callable[[LookUp], Table]

    def for_cells(self, cells: Mapping[str, pl.Series]) -> Table:
        """Like `for_tokens`, for rows that are not in the table. `right` numbers them from 0."""
        rows = len(next(iter(cells.values())))
        blank = pl.Series([""]).new_from_index(0, rows)
        columns = Table([cells.get(name, blank).alias(name) for name in self.columns])
        numbers = np.arange(self.size, self.size + rows, dtype=np.uint32)
        records = Table({"record": numbers, "source": blank, "cells": columns.to_struct()})
        tokens = self.tokens_of(records)
        # Each is counted as if it alone had been added to the table.
        frequency = pl.Series("frequency", self._frequencies(tokens["text"].hash().to_numpy()) + 1)
        return self.for_tokens(records, tokens.hstack([frequency]), first=self.size)

    def for_tokens(self, records: Table, tokens: Table, first: int) -> Table:
        """Return each record, less `first`, as `right` with its candidates as `left`, best first.

        Each has its `score`, and its `rank` from 0.
        """
        pairs = self.candidates_of(tokens)
        scores = self.scores_of(LookUp(pairs, self.records, self.tokens, records, tokens))
        left, right = pairs["left"].to_numpy(), pairs["right"].to_numpy()
        order = np.lexsort([left, *(-one.to_numpy() for one in scores.get_columns()[::-1]), right])
        starts = runs(right)
        ranked = {
            "right": right[order] - first,
            "left": left[order],
            "score": scores["score"].to_numpy()[order],
        }
        return Table(
            {**ranked, "rank": np.arange(len(order)) - starts[:-1].repeat(np.diff(starts))}
        )

    def _frequencies(self, hashes: Array) -> Array:
        known, frequencies = self._counts
        if not len(known):
            return np.zeros(len(hashes), np.uint32)
        at = np.searchsorted(known, hashes).clip(max=len(known) - 1)
        found: Array = frequencies[at] * (known[at] == hashes)
        return found

    @cached_property
    def _counts(self) -> list[Array]:
        return [
            concat_on_disk((part[name].to_numpy() for part in self.vocabulary.tables()), dtype)
            for name, dtype in (("hash", np.uint64), ("frequency", np.uint32))
        ]


def finder(
    work: Work,
    tokens: CountedTokens,
    tokenizer: Tokenizer,
    blocker: Blocker,
    comparator: Comparator,
) -> Finder:
    tables = work.size, work.columns, work.records, work.tokens, tokens.vocabulary
    return Finder(
        *tables, tokenizing(work, tokenizer), blocker.look_up(work), comparator.look_up(work)
    )
