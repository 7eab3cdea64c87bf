"""How the calibrated comparator's steps fit together.

Every pair is aligned and gets a rough score, which settles the clear ones. The rest are described
in full: what agrees and conflicts in each field, and how the pair stands among its records' other
pairs. A small network turns that into a probability, reading each field's worth from the profile.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from pydantic import JsonValue

from pipeline.api import Array, Comparator, Match, Pairs, Rows, Table, Work

from .bounds import BOUNDS, Bounds
from .facts import Facts
from .network import Network, shipped_networks
from .packing import pack
from .profile import OTHER_FIELDS, Profile
from .scorer import FirstScorer, Rescorer, Scorer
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
        size, facts = work.size, Facts.of(work)
        return work.tokens.map(lambda tokens: pack(tokens, size, facts.numbers(tokens)))

    def fit(self, work: Work) -> JsonValue:
        from .learning import learn
        from .sample import Sample

        sample = Sample.of(work, self.sampled_records)
        profile = learn(work, sample)
        bounds = None  # After the first round, every pair has its floor and its ceiling.
        if work.round == 1:
            facts = Facts.of(work)
            bounds = Bounds.fit(facts, sample.compared(profile, facts))
        if work.clean_sources:
            scorer = self._scorer(work, profile, bounds)
            pairs = sample.pairs.with_columns(count=sample.counts())
            neighbours = _neighbours(work, scorer, pairs)
            most_matches = _most_matches(work) * sample.size / max(work.size, 1)
            profile = scorer.with_standouts(pairs, neighbours, sample.records, most_matches)
            if bounds and profile.differs_throughout:
                bounds = bounds.without_words()
        if work.candidates.size > self.few_pairs:
            scorer = self._scorer(work, profile, bounds)
            pairs = sample.some_pairs(PAIRS_TAUGHT)
            pairs = pairs.filter(scorer.is_open(scorer.roughly(pairs, sample.records)))
            profile = scorer.with_shortcuts(pairs, _neighbours(work, scorer, pairs), sample.records)
        return {"profile": profile.to_json(), "bounds": bounds.to_json() if bounds else None}

    def compare(self, work: Work) -> Rows:
        scorer = self._fitted_scorer(work)
        records, size = _mapped(work), work.size

        def unsure_records(part: Table) -> Table:
            return ends(part.filter(pl.col("score").is_null())).to_frame("record")

        def around_the_unsure(part: Table) -> Table:
            sides = (part.filter(unsure.has(part[end])).rename(END[end]) for end in END)
            return pl.concat((side.drop("score", *BOUNDS) for side in sides), how="diagonal")

        def finish(part: Table) -> Table:
            scores = part["score"].to_numpy(writable=True)
            for batch in (
                part.with_row_index().filter(np.isnan(scores)).iter_slices(PAIRS_IN_A_BATCH)
            ):
                around = neighbours.find(ends(batch))
                scores[batch["index"]] = scorer.in_full(batch, around, records())
            return part.select("left", "right", "similarity", *BOUNDS, score=scores)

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

        return OnDemand(self._fitted_scorer(work), work.prepared, around).scores

    def differences(self, work: Work) -> Callable[[Table], Table]:
        bounds, records = self._fitted_bounds(work), _mapped(work)
        plain = Profile(len(work.columns), [OTHER_FIELDS])

        def of_pairs(pairs: Table) -> Table:
            found = records().measure(pairs, plain, facts=bounds.facts)
            return bounds.differences(found.levels, found.information)

        return of_pairs

    def table_doubts(self, work: Work) -> list[str]:
        if not self.model["bounds"]:
            return []
        doubts = [
            f"Many records differ only in {columns}. They were kept apart, for you to "
            "review. If that column does not say what they are, pass it to --ignore-columns."
            for columns in self._fitted_bounds(work).doubted()
        ]
        if Profile.from_json(self.model["profile"]).differs_throughout:
            doubts.append(
                "The sources are written so differently that records were matched by how far they "
                "stand out from the runner-up. Check some of the matches."
            )
        return doubts

    def align(self, pair: Pairs) -> list[Match]:
        from .explaining import matches

        return matches(pair)

    def network(self, round: int) -> Network:
        first, later = shipped_networks()
        return first if round == 1 else later

    def _fitted_bounds(self, work: Work) -> Bounds:
        return Bounds.from_json(Facts.of(work), self.model["bounds"])

    def _fitted_scorer(self, work: Work) -> Scorer:
        bounds = self._fitted_bounds(work) if self.model["bounds"] else None
        return self._scorer(work, Profile.from_json(self.model["profile"]), bounds)

    def _scorer(self, work: Work, profile: Profile, bounds: Bounds | None) -> Scorer:
        parts = profile, self.network(work.round), Surroundings.of(work)
        return FirstScorer(*parts, bounds) if bounds else Rescorer(*parts)


def _neighbours(work: Work, scorer: Scorer, pairs: Table) -> Table:
    """All the pairs of these pairs' records, roughly scored and ranked."""
    records, wanted = _mapped(work), ends(pairs).implode()
    touched = pl.any_horizontal(pl.col("left", "right").is_in(wanted))
    around = to_score(work).map(lambda part: scorer.roughly(part.filter(touched), records()))
    return by_rank(both_ways(work.collect(around)).filter(pl.col("record").is_in(wanted)))


def _most_matches(work: Work) -> int:
    """How many pairs there would be if every record had a match in each larger source."""
    return sum(map(min, combinations(work.sources().values(), 2)))


def _mapped(work: Work) -> Callable[[], Records]:
    """For a worker, which maps all of the packed records."""
    packed, size = work.prepared, work.size

    def records() -> Records:
        from .records import Records

        return Records.mapped(packed, size)

    return records
