"""Scores a few pairs at a time, with the same result as the first round of a whole run."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pipeline.api import PAIR, Array, Table

from ..features.neighbours import by_rank, from_both_sides, records_of
from ..features.packer import Packer
from ..features.records import PackedRecords
from .scorer import Scorer


@dataclass
class OnDemand:
    scorer: Scorer
    packer: Packer
    around: Callable[[pl.Series], Table]  # returns all candidate pairs of the given records
    known: list[Table] = field(default_factory=list)  # a cache of prescored pairs
    loaded: tuple[Array, PackedRecords] | None = None  # the last records that were looked up

    def scores(self, pairs: Table) -> Array:
        prescored = self._prescore(pairs)
        scores = prescored["score"].to_numpy(writable=True)
        if (unsure := prescored.filter(np.isnan(scores))).height:
            wanted, records = records_of(unsure), self._records(unsure)
            neighbours = from_both_sides(self._prescore(self.around(wanted)))
            neighbours = by_rank(neighbours.filter(pl.col("record").is_in(wanted.implode())))
            scores[np.isnan(scores)] = self.scorer.score_with_network(unsure, neighbours, records)
        ordered = pairs.join(
            prescored.with_columns(score=scores), PAIR, how="left", maintain_order="left"
        )
        return ordered["score"].to_numpy()

    def _prescore(self, pairs: Table) -> Table:
        new = pairs.join(pl.concat(self.known), on=PAIR, how="anti") if self.known else pairs
        if new.height or not self.known:
            prescored = self.scorer.prescore(new, self._records(new))
            self.known = [pl.concat([*self.known, prescored], rechunk=True)]
        return self.known[0].join(pairs, on=PAIR, how="semi")

    def _records(self, pairs: Table) -> PackedRecords:
        records = records_of(pairs)
        if self.loaded is None or not np.isin(records.to_numpy(), self.loaded[0]).all():
            self.loaded = records.to_numpy(), self.packer.some(records)
        return self.loaded[1]
