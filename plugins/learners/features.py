"""What the learner knows of a pair: how far each column agrees, and the clusters around it.

A cell is reduced to the bits that its tokens hash to, so a pair costs a few bitwise operations.
"""

from typing import Any

import numpy as np
import polars as pl

from pipeline.api import Array, Rows, Table, Work, distinct, inlined, precompiled

MOST_COLUMNS = 40
FULL_WEIGHT_COLUMNS = 4  # With more columns than this, each is expected to matter less.
WORDS = 2  # how many 64-bit words each signature has
TOKENS, NUMBERS = 0, WORDS  # where each of a cell's two signatures starts among its words
CELL = "cell: "  # starts the name of a column of those words
COLUMN_FEATURES = "overlap", "conflict", "one blank", "numbers differ"


def signatures(work: Work) -> Rows:
    """Return each `record` with its columns' signatures, its source, and its cluster's make-up."""
    columns, tokens, clusters = _fullest_columns(work), work.tokens, work.clusters
    records, has_several_sources = work.records, work.has_several_sources

    def with_source(part: Table) -> Table:
        settled = part.filter("settled")
        return settled.select("cluster", source=records.get("source", settled["record"]).hash())

    def count_sources(part: Table) -> Table:
        sources = pl.n_unique("source") if has_several_sources else pl.lit(1, pl.UInt32)
        return part.group_by("cluster").agg(size=pl.len(), sources=sources)

    def of_part(part: Table) -> Table:
        record = part["record"]
        is_settled = clusters.get("settled", record).fill_null(False)
        cluster = clusters.get("cluster", record).zip_with(is_settled, record)
        found = part.select(
            "record",
            source=pl.col("source").hash() if has_several_sources else pl.lit(None, pl.UInt64),
            cluster=cluster,
            **{name: make_up.get(name, cluster).fill_null(1) for name in ("size", "sources")},
        )
        return found.hstack(_bits(tokens.select("column", "text").find(record), record, columns))

    side = clusters.map(with_source).by_range("cluster", work.size)
    make_up = work.save(work.group(count_sources, side), key="cluster")
    return records.select("source").map(of_part)


def _fullest_columns(work: Work) -> list[str]:
    counts = work.tokens_by_column
    return sorted(sorted(counts, key=lambda name: (counts[name], name))[-MOST_COLUMNS:])


def _bits(tokens: Table, records: pl.Series, columns: list[str]) -> list[pl.Series]:
    number = tokens["column"].cast(pl.Enum(columns), strict=False).to_physical()
    column = number.fill_null(len(columns)).to_numpy()  # a spare one for the rest
    row = tokens["record"].to_numpy() - (records[0] if len(records) else 0)
    assert row.max(initial=0) <= max(len(records) - 1, 0), "a part's records have no gaps"
    bits = np.zeros((len(columns) + 1, len(records), 2 * WORDS), np.uint64)
    hashes = tokens["text"].hash().to_numpy()
    set_bits(
        row.astype(np.uint32),
        column.astype(np.uint8),
        hashes,
        _has_digit(tokens["text"], hashes),
        bits,
    )
    return [pl.Series(CELL + name, bits[at]) for at, name in enumerate(columns)]


def _has_digit(texts: pl.Series, hashes: Array) -> Array:
    """Each distinct text is searched once."""
    firsts, which = distinct(hashes)
    found: Array = texts.gather(firsts).str.contains(r"\d").to_numpy().take(which)
    return found


@precompiled
def set_bits(rows: Array, columns: Array, hashes: Array, has_digit: Array, bits: Array) -> None:
    for at in range(len(rows)):
        word = np.int64((hashes[at] >> np.uint64(6)) % np.uint64(WORDS))
        bit = np.uint64(1) << (hashes[at] & np.uint64(63))
        bits[columns[at], rows[at], TOKENS + word] |= bit
        bits[columns[at], rows[at], NUMBERS + word] |= bit * np.uint64(has_digit[at])


def pair_features(left: Table, right: Table) -> Table:
    """Return features that are of about the size by which each might change a logit."""
    columns = [name.removeprefix(CELL) for name in left.columns if name.startswith(CELL)]
    scale = min(1.0, (FULL_WEIGHT_COLUMNS / max(len(columns), 1)) ** 0.5)
    by_column = np.empty((len(columns), len(COLUMN_FEATURES), left.height))
    overlaps, compared = totals = np.zeros((2, left.height))
    for name, out in zip(columns, by_column, strict=True):
        one, other = (side[CELL + name].to_numpy() for side in (left, right))
        describe_column(one, other, scale, out, totals)

    together = (left["cluster"] == right["cluster"]).to_numpy()
    sizes = np.log([left["size"].to_numpy(), right["size"].to_numpy()]) / 2
    is_one_source = (left["source"] == right["source"]).fill_null(False).to_numpy()
    of_the_whole = {
        "any pair": np.ones(left.height),
        "mean overlap": 4 * (overlaps / np.maximum(compared, 1) - 0.5),
        "one source": is_one_source,
        "together": together,
        "size of their cluster": together * sizes[0],
        "their cluster has one source": 1.5
        * (together & is_one_source & (left["sources"].to_numpy() == 1)),
        "size of the smaller cluster": ~together * sizes.min(axis=0),
        "size of the larger cluster": ~together * sizes.max(axis=0),
    }
    features = {
        f"{column}: {name}": by_column[number, at]
        for number, column in enumerate(columns)
        for at, name in enumerate(COLUMN_FEATURES)
    }
    return Table(features | {name: _rounded(one) for name, one in of_the_whole.items()})


@precompiled
def describe_column(one: Array, other: Array, scale: float, out: Array, totals: Array) -> None:
    """Write the `COLUMN_FEATURES`. Add up each pair's overlaps, and the columns that both fill."""
    for row in range(len(one)):
        fewer, more, shared = _counts(one, other, row, TOKENS)
        overlap = shared / max(fewer + more - shared, 1)
        totals[0, row] += overlap
        totals[1, row] += fewer > 0
        out[0, row] = _rounded(scale * (fewer > 0) * (2 * overlap - 1))
        out[1, row] = _rounded(scale * (shared < fewer))
        out[2, row] = _rounded(scale * (fewer == 0 and more > 0))
        fewer, _, shared = _counts(one, other, row, NUMBERS)
        out[3, row] = _rounded(scale * (1 if shared < fewer else -min(shared, 1)))


@inlined
def _counts(one: Array, other: Array, row: int, start: int) -> tuple[int, int, int]:
    """Return how many bits the emptier side has, how many the fuller has, and how many both."""
    own = theirs = shared = 0
    for word in range(start, start + WORDS):
        own += _bit_count(one[row, word])
        theirs += _bit_count(other[row, word])
        shared += _bit_count(one[row, word] & other[row, word])
    return min(own, theirs), max(own, theirs), shared


@inlined
def _bit_count(bits: np.uint64) -> int:
    """The compiler makes one instruction of this loop."""
    count = 0
    while bits:
        bits &= bits - np.uint64(1)
        count += 1
    return count


@inlined
def _rounded(values: Any) -> Any:
    return np.rint(values * 64.0) / 64
