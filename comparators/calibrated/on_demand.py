"""First scores for a few pairs at a time, equal to those that a whole run gives them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pipeline.api import Array, Stored, Table

from .records import Records
from .scorer import Scorer
from .surroundings import both_ways, by_rank, ends

PAIR = ["left", "right"]


@dataclass
class OnDemand:
    scorer: Scorer
    packed: Stored
    around: Callable[[pl.Series], Table]
    known: list[Table] = field(default_factory=list)  # rough scores, so that none is made twice

    def scores(self, pairs: Table) -> Array:
        rough = self._roughly(pairs)
        scores = rough["score"].to_numpy(writable=True)
        if (unsure := rough.filter(np.isnan(scores))).height:
            wanted = ends(unsure)
            neighbours = both_ways(self._roughly(self.around(wanted)))
            neighbours = by_rank(neighbours.filter(pl.col("record").is_in(wanted.implode())))
            scores[np.isnan(scores)] = self.scorer.in_full(
                unsure, neighbours, self._records(unsure)
            )
        found = pairs.join(
            rough.with_columns(score=scores), PAIR, how="left", maintain_order="left"
        )
        return found["score"].to_numpy()

    def _roughly(self, pairs: Table) -> Table:
        new = pairs.join(pl.concat(self.known), on=PAIR, how="anti") if self.known else pairs
        self.known = [
            pl.concat([*self.known, self.scorer.roughly(new, self._records(new))], rechunk=True)
        ]
        return self.known[0].join(pairs, on=PAIR, how="semi")

    def _records(self, pairs: Table) -> Records:
        return Records.among(self.packed.find(ends(pairs)), ends(pairs))
