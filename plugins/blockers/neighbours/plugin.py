"""The steps of the `neighbours` blocker: make the keys, build the index, and search it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from pydantic import Field, JsonValue

from pipeline.api import Array, Blocker, Ragged, Rows, Settings, Stored, Table, Work, patched, runs

from . import person_keys, word_keys
from .index import (
    BUCKET_SHIFT,
    BUCKETS,
    IndexLayout,
    blocks_of,
    buckets,
    distinct_entries,
    looked_up,
    references,
)
from .search import Limits, nearest

BUCKET = pl.col("entry") // 2**BUCKET_SHIFT
ENTRIES, LARGEST_EXCERPT = BUCKETS << BUCKET_SHIFT, 2**25
# A table needs so many people, and so many tokens for each, to get the keys of `person_keys`.
LEAST_PEOPLE, LEAST_TOKENS = 60_000, 6

Keys = Callable[[Table, IndexLayout], Ragged]


class NeighbourSettings(Settings):
    nearest: int = Field(default=8, ge=1, le=500)
    """How many of its nearest neighbours each record is compared with, at most."""

    budget: int = Field(default=600, ge=10, le=100_000)
    """How many entries of the index a record may read, rarest keys first."""


class Neighbours(Blocker):
    """Compares each record with its nearest neighbours, and with a few further off."""

    name = "neighbours"
    settings: NeighbourSettings

    def fit(self, work: Work) -> JsonValue:
        """Choose the kind of key once, so that added rows and look-ups get the same."""
        is_large = work.size >= LEAST_PEOPLE and work.tokens.size >= LEAST_TOKENS * work.size
        of_people = is_large and work.entity == "person" and "role" in work.tokens.empty().columns
        return {"keys": "person" if of_people else "word"}

    def index(self, work: Work) -> Stored:
        return self._indexed(work, work.tokens, work.parts)

    def extend(self, work: Work, added: Stored, earlier_size: int) -> Stored:
        if IndexLayout.of(work.size).key_shift != IndexLayout.of(earlier_size).key_shift:
            return self.index(work)
        return patched(work, work.indexed, self._indexed(work, added, added.parts), None, ENTRIES)

    def _indexed(self, work: Work, tokens: Rows, parts: int) -> Stored:
        keys, layout = self._keys, IndexLayout.of(work.size)

        def entries(part: Table) -> Table:
            return Table({"entry": np.sort(keys(part, layout).values)})

        def list_blocks(part: Table) -> Table:
            return Table({"entry": distinct_entries(part["entry"].to_numpy())})

        side = tokens.map(entries).by_range(BUCKET, BUCKETS)
        return work.save(work.group(list_blocks, side, parts=parts), key="entry")

    def candidates(self, work: Work) -> Rows:
        search = self._search(work)
        blocks = work.indexed.map(search.references).by_range("record", work.size)
        return work.group(search.nearest, blocks)

    def look_up(self, work: Work) -> Callable[[Table], Table]:
        return self._search(work).look_up

    def _search(self, work: Work) -> "Search":
        layout = IndexLayout.of(work.size)
        left = person_keys.LEFT_FOR_NEWCOMERS if self.model["keys"] == "person" else 0.0
        limits = Limits(self.settings.nearest, self.settings.budget, left)
        return Search(work.indexed, self._keys, layout, _source_starts(work), limits)

    @property
    def _keys(self) -> Keys:
        return person_keys.keys if self.model["keys"] == "person" else word_keys.keys


@dataclass
class Search:
    """Searches the index, which each process maps into memory when it first needs it."""

    indexed: Stored
    keys: Keys
    layout: IndexLayout
    sources: Array
    limits: Limits

    def references(self, part: Table) -> Table:
        entries = part["entry"].to_numpy()
        offset = np.searchsorted(self._whole, entries[0]) if part.height else 0
        return references(entries, int(offset), self.layout)

    def nearest(self, blocks: Table) -> Table:
        return nearest(blocks, self._whole, self.layout, self.sources, self.limits)

    def look_up(self, tokens: Table) -> Table:
        starts, entries = self.keys(tokens, self.layout)
        record = tokens["record"].to_numpy()
        owners = record[runs(record)[:-1]].repeat(np.diff(starts))
        # Added records are sought only once, which is not worth a copy of the whole index.
        is_added = bool(len(record)) and record[0] < self.layout.size
        index = self._excerpt(entries) if is_added else self._whole
        blocks = looked_up(entries, owners, index, self.layout)
        found = nearest(blocks, index, self.layout, self.sources, self.limits)
        firsts = _first_of_each_pair(found["left"].to_numpy(), found["right"].to_numpy())
        sought, neighbour, closeness = (column.to_numpy()[firsts] for column in found)
        return Table({"left": neighbour, "right": sought, "closeness": closeness})

    def _excerpt(self, entries: Array) -> Array:
        """Return only the blocks of these entries' keys, unless they are too large to hold."""
        least, greatest = blocks_of(entries, self.layout)
        if self.indexed.size > LARGEST_EXCERPT:
            starts, ends = (self.indexed.positions(pl.Series(one)) for one in (least, greatest))
            if (ends - starts).sum() > LARGEST_EXCERPT:
                return self._whole
        return self.indexed.within(least, greatest)["entry"].to_numpy()

    @cached_property
    def _whole(self) -> Array:
        return self.indexed.lists("entries by bucket", buckets, [np.int64], BUCKETS)[0].values


def _first_of_each_pair(one: Array, other: Array) -> Array:
    """Return the first row of each pair, in order. A distant neighbour may be a near one too."""
    return np.unique(one.astype(np.uint64) << 32 | other, return_index=True)[1]


def _source_starts(work: Work) -> Array:
    """Return the first record of each run of records from one clean source."""
    if not work.clean_sources:
        return np.zeros(0, np.int64)
    parts = work.records.select("source").map(lambda part: part["source"].rle().struct.unnest())
    found = work.collect(parts)
    starts = np.append(0, found["len"].to_numpy().cumsum()).astype(np.int64)
    return starts[runs(found["value"].rle_id().to_numpy())[:-1]]
