"""How the calibrated comparator's steps fit together.

Every pair is aligned and gets a rough score, which settles the clear ones. The rest are described
in full: what agrees and conflicts in each field, and how the pair stands among its records' other
pairs. A small network turns that into a probability, reading each field's worth from the profile.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from pydantic import JsonValue

from pipeline.api import Array, Comparator, Match, Pairs, Rows, Table, Work

from .network import Network, shipped_networks
from .packing import pack
from .profile import Profile
from .scorer import Rescorer, Scorer
from .surroundings import END, Surroundings, both_ways, by_rank, ends, to_score

if TYPE_CHECKING:
    from .records import Records

PAIRS_TAUGHT = 10_000
PAIRS_IN_A_BATCH = 50_000


class Calibrated(Comparator):
    """Aligns tokens across columns, weighs them by rarity, and gives a probability."""

    name = "calibrated"
    adapts = True
    sampled_records = 2_500
    few_pairs = 120_000  # up to here, finding shortcuts would take longer than they save

    def prepare(self, work: Work) -> Rows:
        size = work.size
        return work.tokens.map(lambda tokens: pack(tokens, size))

    def fit(self, work: Work) -> JsonValue:
        from .learning import learn
        from .sample import Sample

        sample = Sample.of(work, self.sampled_records)
        profile = learn(work, sample)
        if work.candidates.size > self.few_pairs:
            scorer, records = self._scorer(work, profile), _mapped(work)
            pairs = sample.pairs.gather_every(sample.pairs.height // PAIRS_TAUGHT + 1)
            pairs = pairs.filter(scorer.roughly(pairs, sample.records)["score"].is_null())
            touched = pl.any_horizontal(pl.col("left", "right").is_in(ends(pairs).implode()))
            around = to_score(work).map(
                lambda part: scorer.roughly(part.filter(touched), records())
            )
            neighbours = by_rank(
                both_ways(work.collect(around)).filter(
                    pl.col("record").is_in(ends(pairs).implode())
                )
            )
            profile = scorer.with_shortcuts(pairs, neighbours, sample.records)
        return profile.to_json()

    def compare(self, work: Work) -> Rows:
        scorer = self._scorer(work, Profile.from_json(self.model))
        records, size = _mapped(work), work.size

        def unsure_records(part: Table) -> Table:
            return ends(part.filter(pl.col("score").is_null())).to_frame("record")

        def around_the_unsure(part: Table) -> Table:
            sides = (part.filter(unsure.has(part[end])).rename(END[end]) for end in END)
            return pl.concat((side.drop("score") for side in sides), how="diagonal")

        def finish(part: Table) -> Table:
            scores = part["score"].to_numpy(writable=True)
            for batch in (
                part.with_row_index().filter(np.isnan(scores)).iter_slices(PAIRS_IN_A_BATCH)
            ):
                around = neighbours.find(ends(batch))
                scores[batch["index"]] = scorer.in_full(batch, around, records())
            return part.select("left", "right", "similarity", score=scores)

        rough = work.save(
            to_score(work).map(lambda part: scorer.roughly(part, records())), key="left"
        )
        unsure = work.save(
            work.group(Table.unique, rough.map(unsure_records).by_range("record", size)),
            key="record",
        )
        around = rough.map(around_the_unsure).by_range("record", size)
        neighbours = work.save(work.group(by_rank, around), key="record")
        return rough.map(finish)

    def on_demand(
        self, work: Work, around: Callable[[pl.Series], Table]
    ) -> Callable[[Table], Array]:
        from .on_demand import OnDemand

        return OnDemand(
            self._scorer(work, Profile.from_json(self.model)), work.prepared, around
        ).scores

    def align(self, pair: Pairs) -> list[Match]:
        from .explaining import matches

        return matches(pair)

    def network(self, round: int) -> Network:
        first, later = shipped_networks()
        return first if round == 1 else later

    def _scorer(self, work: Work, profile: Profile) -> Scorer:
        kind = Scorer if work.round == 1 else Rescorer
        return kind(profile, self.network(work.round), Surroundings.of(work))


def _mapped(work: Work) -> Callable[[], Records]:
    """For a worker, which maps all of the packed records."""
    packed, size = work.prepared, work.size

    def records() -> Records:
        from .records import Records

        return Records.mapped(packed, size)

    return records
