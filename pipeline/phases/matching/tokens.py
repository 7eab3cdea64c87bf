"""Tokenize and Correct: turn records into tokens, each with its frequency."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import polars as pl

from pipeline.api import Corrector, Rows, Stored, Table, Tokenizer, Work, cells_of, distinct, runs
from pipeline.flow.counting import frequencies, summed_frequencies
from pipeline.protocols.outcomes import CountedTokens
from pipeline.values.cells import filled_among

HASHES = 2**64 - 2
IS_FIRST_OF_ITS_HASH = pl.col("hash").ne_missing(pl.col("hash").shift())
NUMBER = "number among the distinct tokens of its part"


def tokenize(work: Work, tokenizer: Tokenizer) -> CountedTokens:
    return counted(work, work.records.select("cells").map(tokenizing(work, tokenizer)))


def tokenizing(work: Work, tokenizer: Tokenizer) -> Callable[[Table], Table]:
    """Return the function that turns any `record`s with this table's `cells` into tokens."""
    found, wholes = work.understanding, work.wholes

    def tokens_of(records: Table) -> Table:
        cells = cells_of(records)
        if tokenizer.uses_roles:
            cells = _with_roles(cells, found.dates, found.ignored)
        tokens = tokenizer.tokenize(filled_among(records["record"], cells))
        return _under_wholes(tokens, wholes) if wholes else tokens

    return tokens_of


def _with_roles(
    cells: dict[str, pl.Series], dates: list[list[str]], ignored: list[str]
) -> dict[str, pl.Series]:
    """Empty the ignored columns, and move each date's month and day into its year's column."""
    blank = pl.Series("cell", [""]).new_from_index(0, len(next(iter(cells.values()))))
    for names in dates:
        year, month, day = (cells[name].str.strip_chars().str.strip_suffix(".0") for name in names)
        year = year.str.replace(r"^(\d\d)$", "19${1}")  # any century will do, if it is consistent
        whole = (year + "-" + month + "-" + day).zip_with((month != "") & (day != ""), year)
        cells |= dict(zip(names, (whole.zip_with(year != "", blank), blank, blank), strict=True))
    return cells | dict.fromkeys(ignored, blank)


def _under_wholes(tokens: Table, wholes: dict[str, str]) -> Table:
    """Move the tokens of a column that is part of another, as `first` is of `name`, into it."""
    column = tokens["column"].cast(str).replace(wholes).cast(tokens["column"].dtype)
    return tokens.with_columns(column).sort("record", "column", maintain_order=True)


def correct(work: Work, corrector: Corrector) -> CountedTokens:
    corrected = corrector.correct(work).map(lambda part: part.drop("frequency", strict=False))
    return counted(work, work.in_ranges(corrected))


def counted(work: Work, tokens: Rows) -> CountedTokens:
    """Add each token's `frequency`, with no process holding all of the vocabulary.

    Each part sends one count for each distinct token, so a common token makes no large part. It
    gets back the totals of those that occur more than once.
    """
    numbered = tokens.map(_numbered)
    side = numbered.map(_local_counts).by_range("hash", HASHES)
    totals = work.group(lambda part: with_totals(part.sort("hash")), side)
    (uncounted, vocabulary, repeated), (sizes,) = work.run_job(
        [
            (numbered, "record"),
            (
                totals.map(lambda part: part["hash", "frequency"].filter(IS_FIRST_OF_ITS_HASH)),
                "hash",
            ),
            (totals.map(lambda part: part.drop("hash").filter(pl.col("frequency") > 1)), None),
        ],
        [numbered.map(column_sizes)],
    )
    saved = work.save(uncounted.joined(_with_frequencies, repeated, "home"), key="record")
    columns = dict(sorted(by_column(sizes).items()))
    return CountedTokens(saved, columns, vocabulary, status=f"{saved.size:,} tokens")


def _numbered(tokens: Table) -> Table:
    """Number by hash, since a task that is retried may give its tokens in another order."""
    firsts, indexes = distinct(hashes := tokens["text"].hash().to_numpy())
    ranks = np.empty(len(firsts), np.uint32)
    ranks[np.argsort(hashes[firsts])] = np.arange(len(firsts))
    return tokens.hstack([pl.Series(NUMBER, ranks.take(indexes))])


def _local_counts(tokens: Table) -> Table:
    """Return a row for each distinct token, with one of the part's records as its `home`."""
    counts = np.bincount(numbers := tokens[NUMBER].to_numpy()).astype(np.uint32)
    rows = np.empty_like(counts)
    rows[numbers] = np.arange(tokens.height, dtype=np.uint32)
    found = Table({"hash": tokens["text"].gather(rows).hash(), "frequency": counts})
    return found.with_row_index(NUMBER).with_columns(home=tokens["record"].gather(rows))


def with_totals(counts: Table) -> Table:
    """Give each row the summed `frequency` of its `hash`, by which they are sorted."""
    starts = runs(counts["hash"].to_numpy())
    sums = np.diff(np.append(0, counts["frequency"].to_numpy().cumsum())[starts])
    return counts.with_columns(frequency=sums.repeat(np.diff(starts)).astype(np.uint32))


def _with_frequencies(tokens: Table, repeated: Table) -> Table:
    totals = np.ones(tokens.height, np.uint32)
    totals[repeated[NUMBER].to_numpy()] = repeated["frequency"].to_numpy()
    return tokens.drop(NUMBER).with_columns(frequency=totals.take(tokens[NUMBER].to_numpy()))


def token_counts(tokens: Table) -> Table:
    """Return the `hash` and the `frequency` of each distinct token, in order of hash."""
    return frequencies("hash", tokens["text"].hash().to_numpy())


def vocabulary_of(work: Work, tokens: Rows) -> Stored:
    side = tokens.map(token_counts).by_range("hash", HASHES)
    return work.save(work.group(summed_frequencies, side), key="hash")


def column_sizes(tokens: Table) -> Table:
    """Return how many tokens each `column` has, as its `len`."""
    firsts, columns = distinct(tokens["column"].to_physical().hash().to_numpy())
    return Table({"column": tokens["column"].gather(firsts), "len": np.bincount(columns)})


def by_column(sizes: Table) -> Counter[str]:
    """Add up the `column_sizes` of several parts."""
    return Counter(dict(sizes.group_by("column").sum().rows()))
