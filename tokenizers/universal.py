"""The default tokenizer: any script, any spelling, and nothing that is no evidence."""

import re

import numpy as np
import polars as pl
from pydantic import Field, JsonValue

from pipeline.api import (
    FILLER,
    Settings,
    Table,
    Tokenizer,
    Work,
    cells_of,
    distinct,
    in_sample,
    indices,
)

from .spellings import normalized, shortened

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
TOKEN = (
    rf"[{UNSPACED}]+(?: [{UNSPACED}]+)*"
    r"|-?\d+(?:\.\d+)?°|\d+\.\d+[a-z]*\b"
    rf"|[\p{{L}}\p{{N}}\p{{M}}--[{UNSPACED}]]+"
)
LONGEST_TOKEN = 40
SAMPLE = 5_000

NULL_WORDS = ["null", "nan", "na", "nil"]  # also names, so filler only where they are common
BOOKKEEPING_NAME = re.compile(
    r"(?i)^(date|time|last)?[ _]?(created|updated|modified|loaded|imported|exported|ingested)"
    r"([ _]?(at|on|by|date|time))?$|^(batch|load|etl|import)([ _]?(id|no|date|time))$"
)
TIMESTAMP = r"^[\d/.-]{8,10}[ T]\d\d?:\d\d"


class UniversalSettings(Settings):
    most_in_a_cell: int = Field(default=40, ge=1)
    """Only this many of a cell's tokens count, so that a long text costs little."""


class Universal(Tokenizer):
    """Reads any script, folds accents, dates and phones, and drops filler and bookkeeping."""

    name = "universal"
    settings: UniversalSettings

    def fit(self, work: Work) -> JsonValue:
        chosen, size = in_sample(pl.col("record"), SAMPLE, work.size), work.size
        sample = work.collect(work.records.select("cells").map(lambda part: part.filter(chosen)))
        columns = cells_of(sample)
        bookkeeping = [name for name in columns if _is_bookkeeping(name, columns[name], size)]
        return {
            "bookkeeping": [*bookkeeping] if len(bookkeeping) < len(columns) else [],
            "with_nulls": [name for name in columns if _has_null_words(columns[name])],
        }

    def tokenize(self, cells: Table) -> Table:
        column = pl.col("column")
        if self.model["bookkeeping"]:
            cells = cells.filter(~column.is_in(self.model["bookkeeping"]))
        # Most cells repeat another, so each distinct text is worked on once.
        firsts, which = distinct(cells["text"].hash().to_numpy())
        texts = normalized(cells["text"].gather(firsts))
        if self.model["with_nulls"]:
            is_null = texts.is_in(NULL_WORDS).gather(which)
            kept = ~(cells["column"].is_in(self.model["with_nulls"]) & is_null)
            cells, which = cells.filter(kept), which[kept.to_numpy()]

        tokens = _split(texts)
        counts = np.bincount(tokens["cell"].to_numpy(), minlength=len(texts))
        starts = (np.cumsum(counts) - counts)[which]
        counts = np.minimum(counts, self.settings.most_in_a_cell)[which]
        found = tokens["text"].gather(indices(starts, starts + counts))
        return cells.drop("text").gather(np.repeat(np.arange(len(which)), counts)).hstack([found])


def _split(texts: pl.Series) -> Table:
    """The `text` of each distinct token of each `cell`, which is its index."""
    text = pl.col("text")
    cells = texts.to_frame("text").with_row_index("cell")
    cells = cells.filter(~text.str.contains(rf"^\s*({FILLER}|0+)\s*$"))
    tokens = _character_pairs(cells.with_columns(text.str.extract_all(TOKEN)).explode("text"))
    tokens = tokens.with_columns(shortened(tokens["text"], LONGEST_TOKEN))
    return tokens.filter((text.hash() ^ pl.col("cell")).is_first_distinct())


def _character_pairs(tokens: Table) -> Table:
    """In a script without spaces, each two neighbouring characters are a token."""
    if str(tokens["text"].max()) < "\x80":  # all start in ASCII
        return tokens
    text, unspaced = pl.col("text"), tokens["text"].str.contains(f"^[{UNSPACED}]")
    if not unspaced.any():
        return tokens
    runs = tokens.with_columns(text.str.replace_all(" ", "", literal=True), unspaced=unspaced)
    pairs = pl.when("unspaced").then(text.str.len_chars().clip(2) - 1).otherwise(1)
    pair = pl.when("unspaced").then(text.str.slice(pl.col("at"), 2)).otherwise(text)
    return runs.with_columns(at=pl.int_ranges(pairs)).explode("at").select("cell", pair)


def _is_bookkeeping(name: str, cells: pl.Series, records: int) -> bool:
    """Whether a column tells of the export, and not of the thing: a load time or a row counter."""
    filled = cells.filter(cells != "")
    timed = filled.str.contains(TIMESTAMP) & ~filled.str.contains("[ T]0?0:00(:00|$)")
    numbers = cells.cast(pl.UInt32, strict=False).drop_nulls().unique()
    counts_rows = 20 <= len(numbers) == len(cells) and (numbers <= records).all()
    return bool(BOOKKEEPING_NAME.search(name) or timed.sum() > len(filled) / 2 or counts_rows)


def _has_null_words(cells: pl.Series) -> bool:
    nulls = cells.str.strip_chars().str.to_lowercase().is_in(NULL_WORDS).sum()
    return nulls >= max(3, 0.04 * len(cells))
