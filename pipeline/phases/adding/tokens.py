"""The tokens, counts, prepared records and index of a table that rows have been added to."""

from collections import Counter
from collections.abc import Callable

import polars as pl

from pipeline.api import Blocker, Comparator, Stored, Table, Tokenizer, Work
from pipeline.phases.adding.renumbering import Renumbering, extended
from pipeline.phases.adding.rows import Amended
from pipeline.phases.matching.tokens import (
    HASHES,
    by_column,
    column_sizes,
    token_counts,
    tokenizing,
)
from pipeline.protocols.outcomes import CountedTokens, Saved


def tokenize_new(work: Work, tokenizer: Tokenizer, table: Amended) -> Saved:
    cells = new_rows(work, work.records.select("cells"), table.first_new)
    saved = work.save(cells.map(tokenizing(work, tokenizer)), key="record")
    return Saved(saved, status=f"{saved.size:,} tokens")


def new_rows(work: Work, rows: Stored, first_new: int) -> Stored:
    """Return the new records' rows of a data set that is sorted by `record`."""
    is_new = pl.col("record") >= first_new
    return work.save(rows.starting_at(first_new).map(lambda part: part.filter(is_new)), "record")


def recount(work: Work, vocabulary: Saved, earlier: Saved, new: Saved, located: Saved) -> Saved:
    """Return the vocabulary with the new tokens, and without those of the records that are gone."""
    gaps = Renumbering.of(work, located).gaps
    tokens = earlier.rows.select("text")

    def summed(old: Table, added: Table, removed: Table) -> Table:
        known = old.filter(pl.col("hash").ne_missing(pl.col("hash").shift()))["hash", "frequency"]
        signed = pl.col("frequency").cast(pl.Int64)
        changes = pl.concat([added.with_columns(signed), removed.with_columns(-signed)])
        changes = changes.group_by("hash").sum().sort("hash")
        both = known.with_columns(signed).merge_sorted(changes, "hash")
        total = pl.col("frequency") + pl.when(pl.col("hash") == pl.col("hash").shift()).then(
            pl.col("frequency").shift()
        ).otherwise(0)
        is_last = pl.col("hash").ne_missing(pl.col("hash").shift(-1))
        both = both.with_columns(frequency=total).filter(is_last, pl.col("frequency") > 0)
        return both.cast({"frequency": pl.UInt32})

    added = new.rows.map(token_counts)
    removed = gaps.map(lambda part: token_counts(tokens.find(part["record"])))
    sides = (one.by_range("hash", HASHES) for one in (vocabulary.rows, added, removed))
    return Saved(work.save(work.group(summed, *sides), key="hash"))


def extend_tokens(
    work: Work, earlier: CountedTokens, new: Saved, vocabulary: Saved, located: Saved
) -> CountedTokens:
    """Old tokens keep the frequencies that they had, until the model is fitted again."""
    counts = vocabulary.rows

    def with_frequencies(part: Table) -> Table:
        return part.with_columns(counts.get("frequency", part["text"].hash()))

    change = _change(work, located)
    tokens = extended(work, earlier.rows, change, new.rows.map(with_frequencies), work.size)
    counted, before = (tokens, {}) if change else (new.rows, earlier.by_column)
    columns = Counter(before) + by_column(work.collect(counted.select("column").map(column_sizes)))
    return CountedTokens(tokens, dict(sorted(columns.items())))


def extend_prepared(
    work: Work, comparator: Comparator, earlier: Saved, table: Amended, located: Saved
) -> Saved:
    only_new = work.with_rows(tokens=new_rows(work, work.tokens, table.first_new))
    is_new = pl.col("record") >= table.first_new
    prepared = comparator.prepare(only_new).map(lambda part: part.filter(is_new))
    return Saved(extended(work, earlier.rows, _change(work, located), prepared, work.size))


def extend_index(work: Work, blocker: Blocker, table: Amended, located: Saved) -> Saved:
    if Renumbering.of(work, located):
        return Saved(blocker.index(work))
    added = new_rows(work, work.tokens, table.first_new)
    return Saved(blocker.extend(work, added, table.first_new))


def _change(work: Work, located: Saved) -> Callable[[Table], Table] | None:
    renumbering = Renumbering.of(work, located)
    return (lambda part: renumbering.apply(part, "record")) if renumbering else None
