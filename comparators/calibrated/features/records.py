"""Packed records, and the Python entry to the compiled loops that measure their pairs."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, TypeVar

import numpy as np
import polars as pl

from pipeline.api import Array, Ragged, Table, places

from ..alignment.aligner import AlignmentBuffer
from ..alignment.packing import pack
from ..levels.assignment import LevelBuffer
from ..levels.comparisons import NO_COMPARISONS, Comparisons
from .pair_feature import PAIR_FEATURE_COUNT
from .pair_loop import Dismissed, Measurements, SumBuffer, measure
from .table_model import TableModel

FEWEST_SHARED = 3_000
T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class PackedRecords:
    tokens: Ragged
    letters: Ragged
    numbers: Array | None = None  # the sorted record numbers, or None if all records are here
    threads: int = 1  # among which many pairs are shared out

    @classmethod
    def of(cls, tokens: Table, size: int, comparisons: Array | int = 0) -> Self:
        """Pack some records. The arguments are those of `pack`."""
        numbers, (packed, letters) = pack(tokens, size, comparisons)
        return cls(packed, letters, numbers)

    def only(self, wanted: pl.Series) -> Self:
        """Return just these records. One that is not here has no tokens."""
        numbers = wanted.unique().sort()
        if self.numbers is not None and np.array_equal(self.numbers, numbers):
            return self
        rows = self._rows(numbers)
        return type(self)(self.tokens.take(rows), self.letters.take(rows), numbers.to_numpy())

    def measure(
        self,
        pairs: Table,
        table_model: TableModel,
        with_features: bool = False,
        match_probabilities: Array | None = None,
        buffer: AlignmentBuffer | None = None,
        comparisons: Comparisons | None = None,
        dismissed: Dismissed | None = None,
    ) -> Measurements:
        """Align the `left` and `right` record of each pair, and return the measurements.

        Similarity and the linear logit are always computed. `with_features` adds the pair features,
        `match_probabilities` adds the token counts, and `comparisons` adds the levels. A caller
        that passes a `buffer` can read the last pair's alignment from it.
        """
        if self.threads > 1 and pairs.height >= FEWEST_SHARED and match_probabilities is None:
            alone = partial(
                replace(self, threads=1).measure,
                table_model=table_model,
                with_features=with_features,
                comparisons=comparisons,
                dismissed=dismissed,
            )
            shares = self.in_threads(alone, pairs.iter_slices(pairs.height // self.threads + 1))
            return Measurements(*map(np.concatenate, zip(*shares, strict=True)))
        sides = [self._rows(pairs[side]).astype(np.int64) for side in ("left", "right")]
        starts = self.tokens.starts
        fields = len(table_model.fields)
        longest = sum((starts[side + 1] - starts[side]).max(initial=0) for side in sides)
        sums = SumBuffer(
            cells=np.zeros((2, table_model.columns, 2), np.float32),
            unmatched=np.zeros((2, fields, 2), np.float32),
        )
        spec = (comparisons or NO_COMPARISONS).spec

        # The compiled loop skips the results whose arrays have no rows for it.
        levels_shape = (pairs.height if comparisons else 0, len(spec.styles))
        feature_rows = pairs.height if with_features else 1
        counted_tokens = 0 if match_probabilities is None else len(self.tokens.values)
        results = Measurements(
            similarity=np.empty(pairs.height, np.float32),
            logit=np.empty(pairs.height),
            pair_features=np.zeros((feature_rows, fields, PAIR_FEATURE_COUNT), np.float32),
            token_counts=np.zeros((2, counted_tokens)),
            levels=np.empty(levels_shape, np.uint8),
            information=np.empty(levels_shape, np.float32),
        )
        left, right = sides
        measure(
            left,
            right,
            np.array([] if match_probabilities is None else match_probabilities, float),
            self.tokens,
            self.letters,
            table_model.statistics,
            buffer or AlignmentBuffer.allocate(longest + 1),
            sums,
            spec,
            LevelBuffer.allocate(len(spec.styles)),
            dismissed or Dismissed(),
            results,
        )
        return results

    def in_threads(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        if self.threads == 1:
            return list(map(function, items))
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(function, items))

    def _rows(self, records: pl.Series) -> Array:
        return (
            records.to_numpy() if self.numbers is None else places(pl.Series(self.numbers), records)
        )
