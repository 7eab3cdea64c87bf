"""Pairs and Search: scored pairs under their records' names, for pairs.csv."""

import polars as pl

from pipeline.api import Blocker, Rows, Table, Work
from pipeline.protocols.outcomes import Saved
from pipeline.records.names import record_name


def scored_pairs(work: Work) -> Saved:
    return _named_pairs(work, work.scores)


def join(work: Work, blocker: Blocker) -> Saved:
    side = blocker.join(work).by_range("left", work.size)
    return _named_pairs(work, work.group(lambda part: part.sort("left", "right"), side))


def _named_pairs(work: Work, pairs: Rows) -> Saved:
    """Return the scored pairs with their records' names in place of their numbers."""
    records, name = work.records, record_name(work.has_several_sources)

    def names(ends: pl.Series) -> pl.Series:
        found = Table({column: records.get(column, ends) for column in ("source", "id")})
        return found.select(name.alias(ends.name)).to_series()

    named = pairs.map(lambda part: part.select(*map(names, part["left", "right"]), "score"))
    return Saved(work.save(named))
