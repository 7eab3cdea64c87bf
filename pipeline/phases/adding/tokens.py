"""The tokens, counts, prepared records and index of a table that rows have been added to."""

from collections import Counter
from collections.abc import Callable

import polars as pl

from pipeline.api import Blocker, Comparator, Rows, Stored, Table, Tokenizer, Work
from pipeline.flow.counting import summed_frequencies
from pipeline.phases.adding.renumbering import Located, extended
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
    side = rows.starting_at(first_new).map(lambda part: part.filter(is_new))
    count = work.size - first_new
    by_number = side.by_range(pl.col("record") - first_new, count)
    return work.save(
        work.group(Table.clone, by_number, parts=work.parts_for_records(count)), "record"
    )


def extend_tokens(
    work: Work, earlier: CountedTokens, new: Saved, located: Located
) -> CountedTokens:
    """Old tokens keep the frequencies that they had, until the model is fitted again."""
    gone = earlier.rows.among(located.gaps)
    vocabulary = _recounted(work, earlier.vocabulary, new.rows, gone)

    def with_frequencies(part: Table) -> Table:
        return part.with_columns(vocabulary.get("frequency", part["text"].hash()))

    change = _change(work, located)
    tokens = extended(work, earlier.rows, change, new.rows.map(with_frequencies), work.size)
    more, fewer = work.collect_all(new.rows.map(column_sizes), gone.map(column_sizes))
    columns = Counter(earlier.by_column) + by_column(more) - by_column(fewer)
    return CountedTokens(tokens, dict(sorted(columns.items())), vocabulary)


def _recounted(work: Work, vocabulary: Stored, added: Rows, removed: Rows) -> Stored:
    def summed(known: Table, more: Table, fewer: Table) -> Table:
        negative = -pl.col("frequency").cast(pl.Int64)
        return summed_frequencies(known, more, fewer.with_columns(negative))

    counts = vocabulary, added.map(token_counts), removed.map(token_counts)
    sides = (one.by_range("hash", HASHES) for one in counts)
    return work.save(work.group(summed, *sides), key="hash")


def extend_prepared(
    work: Work, comparator: Comparator, earlier: Saved, table: Amended, located: Located
) -> Saved:
    only_new = work.with_rows(tokens=new_rows(work, work.tokens, table.first_new))
    is_new = pl.col("record") >= table.first_new
    prepared = comparator.prepare(only_new).map(lambda part: part.filter(is_new))
    return Saved(extended(work, earlier.rows, _change(work, located), prepared, work.size))


def extend_index(work: Work, blocker: Blocker, table: Amended, located: Located) -> Saved:
    if located.has_gaps:
        return Saved(blocker.index(work))
    added = new_rows(work, work.tokens, table.first_new)
    return Saved(blocker.extend(work, added, table.first_new))


def _change(work: Work, located: Located) -> Callable[[Table], Table] | None:
    return (lambda part: located.renumbered(part, "record")) if located.has_gaps else None
