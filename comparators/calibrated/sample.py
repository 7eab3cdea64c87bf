"""Some records with all of their pairs, which is what the comparator learns from."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from pipeline.api import Stored, Table, Work, in_sample

from .records import Records
from .surroundings import ends, to_score

LEAST_CLUSTERED = 200
MOST_PAIRS = 40_000
USED = ("hash", "column", "slot", "length", "cell_length", "rarity", "frequency")


@dataclass(frozen=True)
class Sample:
    wanted: int
    table_size: int
    pairs: Table
    records: Records

    @classmethod
    def of(cls, work: Work, records: int) -> Self:
        size, scored = work.size, to_score(work)
        wanted = min(records, MOST_PAIRS * size // (2 * scored.size + 1) + 1)
        chosen = in_sample(pl.col("left", "right"), wanted, size)
        if work.round > 1 and wanted * work.clusters.size < LEAST_CLUSTERED * size:
            # Where duplicates are rare, a fair sample would teach that there are none.
            some = in_sample(pl.col("record"), LEAST_CLUSTERED, work.clusters.size)
            clustered = _where(work, work.clusters, some)["record"]
            chosen |= pl.col("left", "right").is_in(clustered.implode())
        pairs = _where(work, scored, pl.any_horizontal(chosen)).sort("left", "right")
        record, paired = pl.col("record"), ends(pairs)
        needed = record.is_in(paired.implode()) | in_sample(record, wanted, size)
        packed = _where(work, work.prepared, needed)
        return cls(
            wanted, size, pairs, Records.among(packed, pl.concat([packed["record"], paired]))
        )

    @property
    def size(self) -> int:
        """How many records were chosen fairly."""
        return max(1, min(self.wanted, self.table_size))

    def is_fair(self, *columns: str) -> pl.Expr:
        """Whether any of these columns has such a record."""
        return pl.any_horizontal(in_sample(pl.col(columns), self.wanted, self.table_size))

    def tokens(self) -> Table:
        """The packed tokens of all the records that are at hand, each with its `record`."""
        starts, tokens = self.records.tokens
        assert self.records.numbers is not None
        record = self.records.numbers.repeat(starts[1:] - starts[:-1])
        return Table({"record": record, **{name: tokens[name].copy() for name in USED}})


def _where(work: Work, rows: Stored, condition: pl.Expr) -> Table:
    return work.collect(rows.map(lambda part: part.filter(condition)))
