"""The default tokenizer: any script, any spelling, and nothing that is no evidence."""

import re

import polars as pl
from pydantic import Field, JsonValue

from pipeline.api import Plugin, Settings, Table, Tokenizer, Work, hookimpl, in_sample

from .spellings import normalized

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
TOKEN = (
    rf"[{UNSPACED}]+(?: [{UNSPACED}]+)*"
    r"|-?\d+(?:\.\d+)?°|\d+\.\d+[a-z]*\b"
    rf"|[\p{{L}}\p{{N}}\p{{M}}--[{UNSPACED}]]+"
)
LONGEST_TOKEN = 40
SAMPLE = 5_000

FILLER = "|".join(
    [
        r"#?n/a|n\.a\.?|none|unknown|missing|tb[acd]|x{3,}|#\w+[!?]",
        r"not (available|applicable|known|given|provided|specified)",
        r"(test|no-?e?mail|none|na|no-?reply|unknown|declined|refused)@\S+",
        r"0+|1{7,}|5{7,}|9{5,}|0?1234567890?|1?9000101|18991230|99991231|00010101",
    ]
)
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
        columns = sample["cells"].struct.unnest().get_columns()
        bookkeeping = [cells.name for cells in columns if _is_bookkeeping(cells, size)]
        return {
            "bookkeeping": [*bookkeeping] if len(bookkeeping) < len(columns) else [],
            "with_nulls": [cells.name for cells in columns if _has_null_words(cells)],
        }

    def tokenize(self, cells: Table) -> Table:
        text, column = pl.col("text"), pl.col("column")
        cells = cells.filter(~column.is_in(self.model["bookkeeping"]))
        cells = cells.with_columns(normalized(cells["text"])).filter(
            ~text.str.strip_chars().str.contains(f"^({FILLER})$"),
            ~(column.is_in(self.model["with_nulls"]) & text.is_in(NULL_WORDS)),
        )
        tokens = _character_pairs(cells.with_columns(text.str.extract_all(TOKEN)).explode("text"))
        tokens = tokens.with_columns(text.str.replace(r"^0+(\d+)$", "${1}").str.head(LONGEST_TOKEN))
        place_in_cell = pl.int_range(pl.len()).over("record", "column")
        distinct = tokens.filter(pl.struct("record", "column", "text").is_first_distinct())
        return distinct.filter(place_in_cell < self.settings.most_in_a_cell)


def _character_pairs(tokens: Table) -> Table:
    """In a script without spaces, each two neighbouring characters are a token."""
    text, unspaced = pl.col("text"), tokens["text"].str.contains(f"^[{UNSPACED}]")
    if not unspaced.any():
        return tokens
    runs = tokens.with_columns(text.str.replace_all(" ", "", literal=True), unspaced=unspaced)
    pairs = pl.when("unspaced").then(text.str.len_chars().clip(2) - 1).otherwise(1)
    pair = pl.when("unspaced").then(text.str.slice(pl.col("at"), 2)).otherwise(text)
    return runs.with_columns(at=pl.int_ranges(pairs)).explode("at").select("record", "column", pair)


def _is_bookkeeping(cells: pl.Series, records: int) -> bool:
    """Whether a column tells of the export, and not of the thing: a load time or a row counter."""
    filled = cells.filter(cells != "")
    timed = filled.str.contains(TIMESTAMP) & ~filled.str.contains("[ T]0?0:00(:00|$)")
    numbers = cells.cast(pl.UInt32, strict=False).drop_nulls().unique()
    counts_rows = 20 <= len(numbers) == len(cells) and (numbers <= records).all()
    return bool(BOOKKEEPING_NAME.search(cells.name) or timed.sum() > len(filled) / 2 or counts_rows)


def _has_null_words(cells: pl.Series) -> bool:
    nulls = cells.str.strip_chars().str.to_lowercase().is_in(NULL_WORDS).sum()
    return nulls >= max(3, 0.04 * len(cells))


@hookimpl
def dwm_plugins() -> list[type[Plugin]]:
    return [Universal]
