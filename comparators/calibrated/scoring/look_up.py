"""Scores the candidates of records that are looked up.

Each such record and its candidates are scored as a small table of their own, in which every pair is
compared. So the network sees which candidates are copies of each other, and one record's scores do
not depend on any other's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from pipeline.api import Array, LookUp, Ragged, Table, indices, runs

from ..alignment.packing import pack
from ..alignment.token_layout import TOKEN
from ..features.neighbours import by_rank, from_both_sides
from ..features.records import PackedRecords
from .scorer import FirstScorer


@dataclass
class CandidateScorer:
    scorer: FirstScorer
    load_records: Callable[[], PackedRecords]
    size: int

    def scores(self, batch: LookUp) -> Table:
        """Return each pair's `score`, and its `similarity` to break ties."""
        count = batch.table.height
        if not count:
            return Table(schema={"score": pl.Float64, "similarity": pl.Float32})
        # Each pair gets its own copy of its candidate. The sought records are numbered after those.
        sought = batch.table["right"].to_numpy()
        starts = runs(sought)
        own = np.arange(count)
        group = np.arange(len(starts) - 1).repeat(np.diff(starts))
        ends = starts[group + 1]
        left = np.concatenate([own, own.repeat(ends - own - 1)])
        right = np.concatenate([count + group, indices(own + 1, ends)])
        pairs = Table({"left": left.astype(np.uint32), "right": right.astype(np.uint32)})

        records = self._records(batch, sought[starts[:-1]])
        prescored = self.scorer.prescore(pairs, records)
        asked = prescored[:count]
        scores = asked["score"].to_numpy(writable=True)
        if (is_open := np.isnan(scores)).any():
            neighbours = by_rank(
                from_both_sides(prescored["left", "right", "similarity", "prescore"])
            )
            scores[is_open] = self.scorer.score_with_network(asked, neighbours, records)[is_open]
        return Table({"score": scores, "similarity": asked["similarity"]})

    def _records(self, batch: LookUp, sought: Array) -> PackedRecords:
        tokens, known = batch.sought_tokens, batch.table["left"].to_numpy()
        packed = pack(tokens, self.size, self.scorer.bounds.comparisons.numbers(tokens))
        rows = np.searchsorted(packed["record"].to_numpy(), sought)
        return PackedRecords(
            _joined(self._known.tokens, known, Ragged.of(packed["tokens"], TOKEN), rows),
            _joined(self._known.letters, known, Ragged.of(packed["letters"]), rows),
        )

    @cached_property
    def _known(self) -> PackedRecords:
        return self.load_records()


def _joined(one: Ragged, its_rows: Array, other: Ragged, other_rows: Array) -> Ragged:
    """Return some lists of one ragged array, followed by some of another."""
    spans = [
        (lists, lists.starts[rows], lists.starts[rows + 1])
        for lists, rows in ((one, its_rows), (other, other_rows))
    ]
    lengths = np.concatenate([[0], *(ends - starts for _, starts, ends in spans)])
    values = np.concatenate([lists.values[indices(starts, ends)] for lists, starts, ends in spans])
    return Ragged(lengths.cumsum(), values).frozen()
