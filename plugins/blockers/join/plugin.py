"""The steps of the similarity join: index, look up, filter and verify."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, Self

import numpy as np
import polars as pl
from pydantic import model_validator

from pipeline.api import (
    Array,
    Blocker,
    Ragged,
    Rows,
    Settings,
    Stored,
    Table,
    Work,
    cells_of,
    indices,
    runs,
)

from .measures import EditDistance, Measure, WordSets
from .signatures import LENGTH_BITS, Batch, batches, pieces, probes

BUCKET_SHIFT, BUCKETS = 49, 2**14  # the index is stored by the first bits of its keys
ENTRY = {"key": np.int64, "record": np.uint32, "bitmap": np.uint64}
ENTRIES_AT_ONCE = PAIRS_AT_ONCE = 250_000


class JoinSettings(Settings):
    column: str | None = None
    """The column to join on, or one for each file, separated by commas. By default, all as one."""

    measure: Literal["edit", "jaccard", "cosine", "dice"] = "edit"
    """Levenshtein distance between the cells, or a similarity of their sets of words."""

    threshold: float = 2
    """The greatest distance, or the least similarity."""

    merge_keys: bool = True
    """One look-up serves several lengths. It changes the time alone."""

    filter_units: bool = True
    """Pairs whose items differ too much are not verified. It changes the time alone."""

    @model_validator(mode="after")
    def _threshold_fits(self) -> Self:
        if self.measure == "edit" and (self.threshold < 0 or not self.threshold.is_integer()):
            raise ValueError(f"for edit, the threshold is a whole number, not {self.threshold:g}")
        if self.measure != "edit" and not 0 < self.threshold <= 1:
            raise ValueError(
                f"for {self.measure}, the threshold is above 0 and at most 1, "
                f"not {self.threshold:g}"
            )
        return self


class SimilarityJoin(Blocker):
    """Finds exactly the pairs whose cells are within an edit distance, or share enough words."""

    name = "join"
    settings: JoinSettings

    @property
    def measure(self) -> Measure:
        name, threshold = self.settings.measure, self.settings.threshold
        return (
            EditDistance(int(min(threshold, 2**LENGTH_BITS)))
            if name == "edit"
            else WordSets(name, threshold)
        )

    def candidates(self, work: Work) -> Rows:
        return self.join(work).map(lambda pairs: pairs.drop("score"))

    def join(self, work: Work) -> Rows:
        texts = work.save(self.texts(work), key="record")
        measure = self.measure

        def verify(pairs: Table) -> Table:
            scores = (
                measure.scores(*(texts.get("text", ends) for ends in some))
                for some in (*pairs.iter_slices(PAIRS_AT_ONCE), pairs.clear())
            )
            return pairs.with_columns(score=pl.concat(scores)).drop_nulls()

        return self.unverified_pairs(work, texts).map(verify)

    def texts(self, work: Work) -> Rows:
        """Return the `text` that each `record` is joined on. Records without one are left out."""
        asked = self.settings.column
        if asked is None:
            names = []
        elif asked in work.columns:
            names = [asked]
        else:
            names = asked.split(",")
        columns = [work.column(name.strip()) for name in names]

        def of_part(part: Table) -> Table:
            cells = cells_of(part)
            filled = [
                pl.when(cells[name].str.contains(r"\S")).then(cells[name])
                for name in columns or cells
            ]
            text = (
                pl.coalesce(filled)
                if columns
                else pl.concat_str(filled, separator=" ", ignore_nulls=True)
            )
            return part.select("record", text=text).filter(pl.col("text") != "")

        return work.records.select("cells").map(of_part)

    def unverified_pairs(self, work: Work, texts: Stored) -> Rows:
        """Return the distinct pairs that share a key and pass the bitmap filter."""
        index = work.save(
            work.group(_buckets, texts.map(self._entries).by_range("bucket", BUCKETS)), key="bucket"
        )
        lengths = np.unique(work.collect(texts.map(self._lengths))["length"].to_numpy())
        sources = np.cumsum(list(work.sources().values())) if work.clean_sources else None

        def search(part: Table) -> Table:
            entries = [index.ragged(name, BUCKETS, dtype).values for name, dtype in ENTRY.items()]
            records = part["record"].to_numpy()
            parts = [np.zeros(0, np.uint64)]
            for batch in batches(self.measure.items(part["text"])):
                for one, other in self._look_up(batch, records[batch.rows], entries, lengths):
                    if sources is not None:
                        apart = np.not_equal(*np.searchsorted(sources, [one, other], "right"))
                        one = one[apart]
                        other = other[apart]
                    parts.append(
                        np.minimum(one, other).astype(np.uint64) << 32 | np.maximum(one, other)
                    )
            both = np.sort(np.concatenate(parts))
            both = both[runs(both)[:-1]]
            return Table({"left": both >> 32, "right": both & 2**32 - 1}).cast(pl.UInt32)

        return texts.map(search)

    def _lengths(self, part: Table) -> Table:
        return Table({"length": np.unique(np.diff(self.measure.items(part["text"]).starts))})

    def _entries(self, part: Table) -> Table:
        parts = [Table({name: np.zeros(0, dtype) for name, dtype in ENTRY.items()})]
        for batch in batches(self.measure.items(part["text"])):
            keys = batch.keys(pieces(self.measure, batch.length)) | batch.length
            own = {"record": part["record"].to_numpy()[batch.rows], "bitmap": batch.bitmaps()}
            parts.append(
                Table({"key": keys.ravel(), **{n: v.repeat(keys.shape[1]) for n, v in own.items()}})
            )
        return pl.concat(parts).with_columns(bucket=pl.col("key") // 2**BUCKET_SHIFT)

    def _look_up(
        self, batch: Batch, records: Array, entries: list[Array], lengths: Array
    ) -> Iterator[tuple[Array, Array]]:
        """Yield arrays of this batch's records and of the indexed records that they may match."""
        keys, others, bitmaps = entries
        segments = probes(self.measure, batch.length, lengths, self.settings.merge_keys)
        edits = (
            self.measure.most_edits(int(n), np.array(batch.length))
            for n in lengths[lengths >= batch.length]
        )
        most_bits = self.measure.bits_an_edit * int(max(edits))
        wanted = batch.keys(segments)
        own_bitmaps = batch.bitmaps()
        starts = np.searchsorted(keys, wanted | segments.shortest, "left").ravel()
        ends = np.searchsorted(keys, wanted | segments.longest, "right").ravel()
        rows, counts = np.arange(len(starts)) // wanted.shape[1], ends - starts
        for first, last in pairwise(runs(np.cumsum(counts) // ENTRIES_AT_ONCE)):
            at = indices(starts[first:last], ends[first:last])
            row = rows[first:last].repeat(counts[first:last])
            if self.settings.filter_units:
                near = np.bitwise_count(own_bitmaps[row] ^ bitmaps[at]) <= most_bits
                row = row[near]
                at = at[near]
            # Two sequences of equal length find each other, so one direction is dropped.
            is_longer = keys[at] & 2**LENGTH_BITS - 1 > batch.length
            kept = is_longer | (others[at] > records[row])
            yield records[row[kept]], others[at[kept]]


def _buckets(entries: Table) -> Table:
    entries = entries.sort("key", "record")
    starts = runs(entries["bucket"].to_numpy())
    lists = {name: Ragged(starts, entries[name].to_numpy()).column() for name in ENTRY}
    return Table({"bucket": entries["bucket"].gather(starts[:-1]), **lists})
