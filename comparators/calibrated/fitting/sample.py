"""A sample of records with all their candidate pairs, from which the comparator learns."""

from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from pipeline.api import Array, Rows, Table, Work

from ..features.neighbours import NeighbourFeatures, pairs_to_score, records_of
from ..features.packer import Packer
from ..features.records import PackedRecords
from ..features.table_model import OTHER_FIELDS, TableModel
from ..levels.comparisons import Comparisons
from ..levels.fellegi_sunter import ComparedSample

MIN_CLUSTERED = 200
MAX_PAIRS = 40_000
MOST_THREADS = 4
TOKEN_FIELDS = ("hash", "column", "slot", "length", "cell_length", "rarity", "frequency")


@dataclass(frozen=True)
class PairSample:
    random: pl.Series  # the records that were drawn at random
    clustered: pl.Series  # extra records that are known to have duplicates
    pairs: Table  # with their `similarity`
    records: PackedRecords
    neighbourhood: NeighbourFeatures  # which knows only these records
    compared: ComparedSample | None = None  # in the first round

    @classmethod
    def of(cls, work: Work, records: int) -> Self:
        size = work.size
        scored = pairs_to_score(work)
        # Rounded, so that a few more records or pairs seldom change it.
        affordable = round(MAX_PAIRS * size / (2 * scored.size + 1) + 50, -2)
        random = work.sample(min(records, int(affordable)))
        clustered = random.clear()
        if work.round > 1 and len(random) * work.clusters.size < MIN_CLUSTERED * size:
            # Where duplicates are rare, a random sample would suggest that there are none.
            clustered = _some_clustered(work)
        chosen = pl.concat([random, clustered])
        touched = pl.any_horizontal(pl.col("left", "right").is_in(chosen.implode()))
        touching = scored.map(lambda part: part.filter(touched))
        neighbourhood, pairs, loaded = _collected(work, touching, random)
        loaded = replace(loaded, threads=min(pl.thread_pool_size(), MOST_THREADS))
        sample = cls(random, clustered, pairs.sort("left", "right"), loaded, neighbourhood)
        return sample if work.round > 1 else sample._measured(work)

    def _measured(self, work: Work) -> Self:
        plain = TableModel(len(work.columns), [OTHER_FIELDS])
        found = self.records.measure(self.pairs, plain, comparisons=Comparisons.of(work))
        results = found.levels, found.information, found.similarity
        pairs = self.pairs.with_columns(similarity=found.similarity)
        return replace(
            self, pairs=pairs, compared=ComparedSample(*results, self.counts(), self.size)
        )

    @property
    def size(self) -> int:
        """The number of records that were drawn at random."""
        return max(1, len(self.random))

    def is_sampled(self, *columns: str) -> pl.Expr:
        """Return whether any of these columns holds a record that was drawn at random."""
        return pl.any_horizontal(pl.col(columns).is_in(self.random.implode()))

    def counts(self) -> Array:
        """Return each pair's weight: a half for each of its records that was drawn at random."""
        halves = (self.is_sampled("left").cast(pl.UInt8) + self.is_sampled("right")) / 2
        return self.pairs.select(halves).to_series().to_numpy()

    def some_pairs(self, wanted: int) -> Table:
        """Return about `wanted` pairs: all those of the records that were drawn first."""
        first = self.random.head(len(self.random) * wanted // (self.pairs.height + 1) + 1)
        kept = pl.concat([first, self.clustered]).implode()
        return self.pairs.filter(pl.any_horizontal(pl.col("left", "right").is_in(kept)))

    def tokens(self) -> Table:
        """Return one row for each token of the loaded records, with its `record`."""
        starts, tokens = self.records.tokens
        assert self.records.numbers is not None
        record = self.records.numbers.repeat(starts[1:] - starts[:-1])
        return Table({"record": record, **{name: tokens[name].copy() for name in TOKEN_FIELDS}})


def _collected(
    work: Work, pairs: Rows, random: pl.Series
) -> tuple[NeighbourFeatures, Table, PackedRecords]:
    """Bring the pairs to the driver, with their records and the `random` ones."""
    packer, features = Packer.of(work), NeighbourFeatures.of(work)
    if work.engine.is_local:  # The driver needs all records soon in any case.
        features, (found,) = features.collect(work, pairs, random)
        return features, found, packer.all().only(pl.concat([records_of(found), random]))
    features, (found, tokens) = features.collect(work, pairs, random, work.tokens)
    wanted = pl.concat([records_of(found), random])
    return features, found, packer.of_tokens(tokens).only(wanted)


def _some_clustered(work: Work) -> pl.Series:
    """Return a repeatable random choice of the records that are in clusters."""
    records = work.records

    def with_lots(clustered: Table) -> Table:
        return clustered.select("record", lot=records.get("lot", clustered["record"]))

    def first_drawn(lots: Table) -> Table:
        return lots.bottom_k(MIN_CLUSTERED, by=["lot", "record"])

    return first_drawn(work.collect(work.clusters.map(with_lots).map(first_drawn)))["record"]
