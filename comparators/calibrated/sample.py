"""Some records with all of their pairs, which is what the comparator learns from."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from pipeline.api import Array, Stored, Table, Work

from .chance import Compared
from .facts import Facts
from .profile import Profile
from .records import Records
from .surroundings import ends, to_score

LEAST_CLUSTERED = 200
MOST_PAIRS = 40_000
USED = ("hash", "column", "slot", "length", "cell_length", "rarity", "frequency")


@dataclass(frozen=True)
class Sample:
    fair: pl.Series  # the records that were drawn without regard to their pairs
    clustered: pl.Series  # some more, which have duplicates
    pairs: Table
    records: Records

    @classmethod
    def of(cls, work: Work, records: int) -> Self:
        size, scored = work.size, to_score(work)
        # Rounded, so that a few more records or pairs seldom change it.
        affordable = round(MOST_PAIRS * size / (2 * scored.size + 1) + 50, -2)
        fair = work.sample(min(records, int(affordable)))
        clustered = fair.clear()
        if work.round > 1 and len(fair) * work.clusters.size < LEAST_CLUSTERED * size:
            # Where duplicates are rare, a fair sample would teach that there are none.
            clustered = _some_clustered(work)
        chosen = pl.concat([fair, clustered])
        touched = pl.any_horizontal(pl.col("left", "right").is_in(chosen.implode()))
        pairs = _where(work, scored, touched).sort("left", "right")
        needed = pl.concat([ends(pairs), fair])
        packed = _where(work, work.prepared, pl.col("record").is_in(needed.implode()))
        return cls(fair, clustered, pairs, Records.among(packed, needed))

    @property
    def size(self) -> int:
        """How many records were chosen fairly."""
        return max(1, len(self.fair))

    def is_fair(self, *columns: str) -> pl.Expr:
        """Whether any of these columns has such a record."""
        return pl.any_horizontal(pl.col(columns).is_in(self.fair.implode()))

    def counts(self) -> Array:
        """How far each pair belongs to the fair records: half for each end that is one."""
        halves = (self.is_fair("left").cast(pl.UInt8) + self.is_fair("right")) / 2
        return self.pairs.select(halves).to_series().to_numpy()

    def some_pairs(self, wanted: int) -> Table:
        """The pairs of the records that were drawn first, about so many in all."""
        first = self.fair.head(len(self.fair) * wanted // (self.pairs.height + 1) + 1)
        kept = pl.concat([first, self.clustered]).implode()
        return self.pairs.filter(pl.any_horizontal(pl.col("left", "right").is_in(kept)))

    def compared(self, profile: Profile, facts: Facts) -> Compared:
        found = self.records.measure(self.pairs, profile, facts=facts)
        return Compared(found.levels, found.information, found.similarity, self.counts(), self.size)

    def tokens(self) -> Table:
        """The packed tokens of all the records that are at hand, each with its `record`."""
        starts, tokens = self.records.tokens
        assert self.records.numbers is not None
        record = self.records.numbers.repeat(starts[1:] - starts[:-1])
        return Table({"record": record, **{name: tokens[name].copy() for name in USED}})


def _where(work: Work, rows: Stored, condition: pl.Expr) -> Table:
    return work.collect(rows.map(lambda part: part.filter(condition)))


def _some_clustered(work: Work) -> pl.Series:
    records = work.records

    def least_lots(clustered: Table) -> Table:
        lots = clustered.select("record", lot=records.get("lot", clustered["record"]))
        return lots.bottom_k(LEAST_CLUSTERED, by=["lot", "record"])

    return least_lots(work.collect(work.clusters.map(least_lots)))["record"]
