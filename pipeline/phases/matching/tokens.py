"""Tokenize, Correct, Vocabulary and Count: turn records into tokens, each with its frequency."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import polars as pl

from pipeline.api import Corrector, Table, Tokenizer, Work, cells_of, runs
from pipeline.protocols.outcomes import CountedTokens, Saved
from pipeline.values.cells import filled_among

HASHES = 2**64 - 2


def tokenize(work: Work, tokenizer: Tokenizer) -> Saved:
    saved = work.save(work.records.select("cells").map(tokenizing(work, tokenizer)), key="record")
    return Saved(saved, status=f"{saved.size:,} tokens")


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


def correct(work: Work, corrector: Corrector) -> Saved:
    corrected = corrector.correct(work).map(lambda part: part.drop("frequency", strict=False))
    saved = work.index(corrected)
    return Saved(saved, status=f"{saved.size:,} tokens")


def vocabulary(work: Work) -> Saved:
    """Return the `frequency` of each token's `hash`, with no process holding all of them.

    Each part sends one count for each distinct token, so a common token makes no large part. The
    total has a row for each part that sent it, with the part's first record as its `home`.
    """

    def local_counts(part: Table) -> Table:
        return token_counts(part).with_columns(home=pl.lit(part["record"].first(), pl.UInt32))

    def totals(counts: Table) -> Table:
        counts = counts.sort("hash")
        starts = runs(counts["hash"].to_numpy())
        sums = np.diff(np.append(0, counts["frequency"].to_numpy().cumsum())[starts])
        return counts.with_columns(frequency=sums.repeat(np.diff(starts)).astype(np.uint32))

    side = work.tokens.select("text").map(local_counts).by_range("hash", HASHES)
    return Saved(work.save(work.group(totals, side), key="hash"))


def token_counts(tokens: Table) -> Table:
    """Return the `hash` and the `frequency` of each distinct token, in order of hash."""
    hashes = np.sort(tokens["text"].hash().to_numpy())
    starts = runs(hashes)
    return Table({"hash": hashes[starts[:-1]], "frequency": np.diff(starts).astype(np.uint32)})


def count(work: Work, counts: Saved) -> CountedTokens:
    """Add each token's `frequency`. A part gets back only the counts that it has sent."""

    def annotate(part: Table, repeated: Table) -> Table:
        hashes = part.select(hash=pl.col("text").hash())
        found = hashes.join(repeated.drop("home"), on="hash", how="left", maintain_order="left")
        return part.with_columns(found["frequency"].fill_null(1))

    totals = counts.rows.map(lambda part: part.filter(pl.col("frequency") > 1))
    counted = work.tokens.joined(annotate, totals, "home")
    saved, sizes = work.save_and_collect(counted, "record", column_sizes)
    return CountedTokens(saved, dict(sorted(by_column(sizes).items())))


def column_sizes(tokens: Table) -> Table:
    return tokens.group_by("column").len()


def by_column(sizes: Table) -> Counter[str]:
    """Add up the `column_sizes` of several parts."""
    return Counter(dict(sizes.group_by("column").sum().rows()))
