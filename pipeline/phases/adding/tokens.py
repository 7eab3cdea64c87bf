"""The tokens, counts, prepared records and index of a table that rows have been added to."""

from collections import Counter
from collections.abc import Callable

import polars as pl

from pipeline.api import Blocker, Comparator, Rows, Stored, Table, Tokenizer, Work
from pipeline.flow.counting import summed_frequencies
from pipeline.flow.patches import patched
from pipeline.phases.adding.renumbering import Located, closed_up, extended
from pipeline.phases.adding.rows import Amended
from pipeline.phases.matching.tokens import (
    HASHES,
    by_column,
    column_sizes,
    token_counts,
    tokenizing,
)
from pipeline.protocols.outcomes import CountedTokens, Saved


def tokenize_new(work: Work, tokenizer: Tokenizer) -> Saved:
    """`work.records` are the rows to add, of which some may yet turn out to be known."""
    saved = work.save(work.records.select("cells").map(tokenizing(work, tokenizer)), key="record")
    return Saved(saved, status=f"{saved.size:,} tokens")


def of_arrivals(tokens: Saved, table: Amended, located: Located) -> Rows:
    """Number the tokens of the rows to add as Amend has, without those of the rows it left out."""
    unchanged, first_new = located.unchanged, table.first_new

    def renumbered(part: Table) -> Table:
        part = part.filter(~unchanged.has(part["record"])) if unchanged.size else part
        return part.with_columns(record=closed_up(part["record"], unchanged) + first_new)

    return tokens.rows.map(renumbered)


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
    work: Work, earlier: CountedTokens, tokenized: Saved, table: Amended, located: Located
) -> CountedTokens:
    """Old tokens keep the frequencies that they had, until the model is fitted again."""
    new = of_arrivals(tokenized, table, located)
    columns = Counter(earlier.by_column) + by_column(work.collect(new.map(column_sizes)))
    vocabulary = earlier.vocabulary
    if located.has_gaps:
        gone = work.save(earlier.rows.among(located.gaps))
        columns -= by_column(work.collect(gone.map(column_sizes)))
        vocabulary = _without(work, vocabulary, gone)
    totals = _totals(work, vocabulary.sparingly(), new)

    def with_frequencies(part: Table) -> Table:
        return part.with_columns(totals.get("frequency", part["text"].hash()))

    change = _change(work, located)
    tokens = extended(work, earlier.rows, change, new.map(with_frequencies), work.size)
    vocabulary = patched(work, vocabulary, totals, totals, HASHES)
    return CountedTokens(tokens, dict(sorted(columns.items())), vocabulary)


def _totals(work: Work, vocabulary: Stored, tokens: Rows) -> Stored:
    """Return the `frequency` that each of these tokens has once they are added."""

    def total(counts: Table) -> Table:
        return summed_frequencies(vocabulary.find(counts["hash"]), counts)

    side = tokens.map(token_counts).by_range("hash", HASHES)
    return work.save(work.group(total, side, parts=tokens.parts), key="hash")


def _without(work: Work, vocabulary: Stored, tokens: Rows) -> Stored:
    """It is written anew, so that it has no trace of a token that has gone."""

    def lessened(known: Table, fewer: Table) -> Table:
        return summed_frequencies(known, fewer.with_columns(-pl.col("frequency").cast(pl.Int64)))

    sides = (one.by_range("hash", HASHES) for one in (vocabulary, tokens.map(token_counts)))
    return work.save(work.group(lessened, *sides), key="hash")


def extend_prepared(
    work: Work, comparator: Comparator, earlier: Saved, table: Amended, located: Located
) -> Saved:
    only_new = work.with_rows(tokens=new_rows(work, work.tokens, table.first_new))
    is_new = pl.col("record") >= table.first_new
    prepared = comparator.prepare(only_new).map(lambda part: part.filter(is_new))
    return Saved(extended(work, earlier.rows, _change(work, located), prepared, work.size))


def extend_index(work: Work, blocker: Blocker, table: Amended) -> Saved:
    added = new_rows(work, work.tokens, table.first_new)
    return Saved(blocker.extend(work, added, table.first_new))


def _change(work: Work, located: Located) -> Callable[[Table], Table] | None:
    return (lambda part: located.renumbered(part, "record")) if located.has_gaps else None
