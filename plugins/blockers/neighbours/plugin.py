"""The steps of the `neighbours` blocker: make the keys, build the index, and search it."""

import numpy as np
import polars as pl
from pydantic import Field

from pipeline.api import Array, Blocker, Ragged, Rows, Settings, Table, Work

from .index import BUCKET_SHIFT, BUCKETS, IndexLayout, buckets, references


class NeighbourSettings(Settings):
    nearest: int = Field(default=8, ge=1, le=500)
    """How many of its nearest neighbours each record is compared with, at most."""

    budget: int = Field(default=600, ge=10, le=100_000)
    """How many entries of the index a record may read, rarest keys first."""


class Neighbours(Blocker):
    """Compares each record with its nearest neighbours, and with a few further off."""

    name = "neighbours"
    settings: NeighbourSettings

    def candidates(self, work: Work) -> Rows:
        layout = IndexLayout.of(work.size)
        settings = self.settings
        sources = _source_starts(work)

        def entries(tokens: Table) -> Table:
            from .keys import keys

            return Table({"entry": np.sort(keys(tokens, layout))})

        def whole_index() -> Ragged:
            return index.ragged("entries", BUCKETS, np.int64)

        def block_references(part: Table) -> Table:
            offset = whole_index().starts[part["bucket"][0]] if part.height else 0
            return references(Ragged.of(part["entries"], np.int64).values, offset, layout)

        def search(part: Table) -> Table:
            from .search import nearest

            listed = whole_index().values
            return nearest(part, listed, layout, sources, settings.nearest, settings.budget)

        def list_blocks(part: Table) -> Table:
            return buckets(part["entry"].to_numpy(), layout)

        all_entries = work.tokens.map(entries).by_range(pl.col("entry") // 2**BUCKET_SHIFT, BUCKETS)
        index = work.save(work.group(list_blocks, all_entries), key="bucket")
        return work.group(search, index.map(block_references).by_range("record", work.size))


def _source_starts(work: Work) -> Array:
    """Return the first record of each clean source. Records are numbered in order of source."""
    sizes = list(work.sources().values()) if work.clean_sources else []
    return np.cumsum([0, *sizes], dtype=np.int64)[:-1]
