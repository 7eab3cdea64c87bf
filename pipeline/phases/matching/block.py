"""Index and Block: list each candidate pair once, sorted by its `left` record."""

import math
from functools import partial

import numpy as np
import polars as pl

from pipeline.api import Blocker, Rows, Stored, Table, Work, runs
from pipeline.protocols.outcomes import Saved

PAIRS_IN_A_PART = 4_000_000
BUCKETS = 2**12


def index(work: Work, blocker: Blocker) -> Saved:
    return Saved(blocker.index(work))


def block(work: Work, blocker: Blocker) -> Saved:
    if blocker.defines("candidates"):
        return distinct_candidates(work, blocker.candidates(work))
    return _saved(work, _pairs_within_blocks(work, blocker.keyed(work)))


def distinct_candidates(work: Work, *pairs: Rows) -> Saved:
    """Save each of the pairs once, whatever their order and repeats."""
    sides = (one.map(_lesser_first).by_range("left", work.size) for one in pairs)
    # The first parts get most pairs, so with only one part for each core some cores would wait.
    is_one_wave = not work.fixed_parts and 1 < work.parts <= work.engine.cores
    parts = 2 * work.parts if is_one_wave else work.parts
    return _saved(work, work.group(lambda *some: _distinct(pl.concat(some)), *sides, parts=parts))


def _saved(work: Work, candidates: Rows) -> Saved:
    if work.clean_sources:
        candidates = candidates.map(partial(_across_sources, work.records))
    saved = work.compressing.save(candidates, key="left")
    return Saved(saved, status=f"{saved.size:,} candidates")


def _across_sources(records: Stored, pairs: Table) -> Table:
    left, right = (records.get("source", pairs[end]) for end in ("left", "right"))
    return pairs.filter(left != right)


def _lesser_first(pairs: Table) -> Table:
    ends = pl.col("left", "right").cast(pl.UInt32)
    closeness = pl.col("^closeness$").cast(pl.UInt8)
    ordered = pairs.select(closeness, left=pl.min_horizontal(ends), right=pl.max_horizontal(ends))
    return ordered.filter(pl.col("left") != pl.col("right"))


def _distinct(pairs: Table) -> Table:
    """Keep each pair once, with its greatest closeness. Packing it into 64 bits sorts fastest."""
    left, right = (pairs[end].to_numpy().astype(np.uint64) for end in ("left", "right"))
    first, bits = left.min(initial=2**32), int(right.max(initial=0)).bit_length()
    both = ((left - first) << bits | right) << 8
    graded = "closeness" in pairs.columns
    both = np.sort(both | pairs["closeness"].to_numpy() if graded else both)
    both = both[runs(both >> 8)[1:] - 1]
    found = Table({"left": (both >> bits + 8) + first, "right": both >> 8 & 2**bits - 1})
    found = found.cast(pl.UInt32)
    return found.with_columns(closeness=both.astype(np.uint8)) if graded else found


def _pairs_within_blocks(work: Work, keys: Rows) -> Rows:
    """List the blocks end to end, and pair each entry with the later ones of its block.

    Parts are cut so that each makes about as many pairs as the others, which spreads a giant block
    over many of them, as in Kolb, Thor and Rahm's PairRange.
    """
    side, width = keys.map(_with_hash).by("hash"), work.size // BUCKETS + 1

    def by_bucket(part: Table) -> Table:
        return part.group_by(bucket=pl.col("record") // width).agg(
            pl.col("later").cast(pl.Int64).sum()
        )

    listed, pairs = work.save_and_collect(work.group(_list_blocks, side), None, by_bucket)
    entries, borders = listed.numbered("entry"), _even_borders(pairs, work.parts) * width

    def pair_up(part: Table) -> Table:
        later = pl.int_ranges(pl.col("entry") + 1, pl.col("entry") + 1 + pl.col("later"))
        pairs = part.select(left="record", entry=later).explode("entry")
        return _distinct(pairs.with_columns(right=entries.get("record", pairs["entry"])))

    side = entries.by_borders(pl.col("record"), borders)
    return work.group(pair_up, side, parts=len(borders) + 1)


def _with_hash(keys: Table) -> Table:
    key = pl.struct(pl.exclude("record"))
    return keys.with_columns(pl.col("record").cast(pl.UInt32), hash=key.hash())


def _list_blocks(keys: Table) -> Table:
    """Return each `record` of each block of two or more, and how many `later` rows it has."""
    shared = keys.filter(pl.col("hash").is_duplicated())
    blocks = shared.group_by(pl.exclude("record")).agg(pl.col("record").unique().sort())
    later = pl.int_ranges(pl.col("record").list.len(), dtype=pl.UInt32).list.reverse()
    return blocks.select("record", later=later).explode("record", "later")


def _even_borders(counts: Table, least_parts: int) -> pl.Series:
    """Return the buckets at which parts start, given each `bucket`'s pairs as `later`."""
    pairs = np.bincount(counts["bucket"], weights=counts["later"], minlength=BUCKETS)
    parts = max(least_parts, math.ceil(pairs.sum() / PAIRS_IN_A_PART))
    buckets = np.searchsorted(np.cumsum(pairs), pairs.sum() * np.arange(1, parts) / parts)
    return pl.Series(buckets, dtype=pl.UInt32)
