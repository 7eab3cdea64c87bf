"""Tokenize, Correct and Count: turn records into tokens, each with its frequency."""

from collections import Counter
from functools import partial

import numpy as np
import polars as pl

from pipeline.api import Corrector, Rows, Table, Tokenizer, Work, cells_of, filled_cells, runs
from pipeline.protocols.outcomes import CountedTokens, Saved


def tokenize(work: Work, tokenizer: Tokenizer) -> Saved:
    records: Rows = work.records.select("cells")
    if tokenizer.uses_roles:
        found = work.understanding
        records = records.map(partial(_apply_roles, dates=found.dates, ignored=found.ignored))
    tokens = records.map(filled_cells).map(tokenizer.tokenize)
    if wholes := work.wholes:
        tokens = tokens.map(partial(_under_wholes, wholes=wholes))
    saved = work.save(tokens, key="record")
    return Saved(saved, status=f"{saved.size:,} tokens")


def _apply_roles(records: Table, dates: list[list[str]], ignored: list[str]) -> Table:
    """Empty the ignored columns, and move each date's month and day into its year's column."""
    cells, blank = cells_of(records), pl.repeat("", records.height, dtype=pl.String, eager=True)
    for names in dates:
        year, month, day = (cells[name].str.strip_chars().str.strip_suffix(".0") for name in names)
        year = year.str.replace(r"^(\d\d)$", "19${1}")  # any century will do, if it is consistent
        whole = (year + "-" + month + "-" + day).zip_with((month != "") & (day != ""), year)
        cells |= dict(zip(names, (whole.zip_with(year != "", blank), blank, blank), strict=True))
    cells |= dict.fromkeys(ignored, blank)
    columns = Table([column.alias(name) for name, column in cells.items()])
    return records.with_columns(cells=columns.to_struct())


def _under_wholes(tokens: Table, wholes: dict[str, str]) -> Table:
    """Move the tokens of a column that is part of another, as `first` is of `name`, into it."""
    column = tokens["column"].cast(str).replace(wholes).cast(tokens["column"].dtype)
    return tokens.with_columns(column).sort("record", "column", maintain_order=True)


def correct(work: Work, corrector: Corrector) -> Saved:
    corrected = corrector.correct(work).map(lambda part: part.drop("frequency", strict=False))
    saved = work.index(corrected)
    return Saved(saved, status=f"{saved.size:,} tokens")


def count(work: Work) -> CountedTokens:
    """Add each token's `frequency`, without ever holding the whole vocabulary in one process.

    Each part sends one count for each distinct token, so a common token makes no large part. A
    token is sent as its 64-bit hash, with the part's first record as the `home` for the total.
    """

    def local_counts(part: Table) -> Table:
        hashes = np.sort(part["text"].hash().to_numpy())
        starts = runs(hashes)
        frequencies = np.diff(starts).astype(np.uint32)
        counts = Table({"hash": hashes[starts[:-1]], "frequency": frequencies})
        return counts.with_columns(home=pl.lit(part["record"].first(), pl.UInt32))

    def totals(counts: Table) -> Table:
        summed = counts.with_columns(pl.sum("frequency").over("hash"))
        return summed.filter(pl.col("frequency") > 1)

    def annotate(part: Table) -> Table:
        known = repeated.find(part["record"].head(1)).drop("home")
        hashes = part.select(hash=pl.col("text").hash())
        found = hashes.join(known, on="hash", how="left", maintain_order="left")
        return part.with_columns(found["frequency"].fill_null(1))

    side = work.tokens.select("text").map(local_counts).by_range("hash", 2**64 - 2)
    repeated = work.index(work.group(totals, side), key="home")
    saved = work.save(work.tokens.map(annotate), key="record")
    by_column: Counter[str] = Counter()
    for part in saved.select("column").tables():
        by_column.update(dict(part.group_by("column").len().rows()))
    return CountedTokens(saved, dict(sorted(by_column.items())))
