"""The default tokenizer: any script, any spelling, and nothing that is no evidence."""

import json
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field, JsonValue

from pipeline.api import (
    FILLER,
    Habits,
    Role,
    Settings,
    Table,
    Tokenizer,
    Work,
    distinct,
    indices,
    is_filler,
    plugin_named,
    runs,
)

from .spellings import in_latin_letters, normalized, shortened

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
TOKEN = (
    rf"[{UNSPACED}]+(?: [{UNSPACED}]+)*"
    r"|-?\d+(?:\.\d+)?°|\d+\.\d+[a-z]*\b"
    rf"|[\p{{L}}\p{{N}}\p{{M}}--[{UNSPACED}]]+"
)
LONGEST_TOKEN = 40
NULL_WORDS = ["null", "nan", "na", "nil"]


class UniversalSettings(Settings):
    most_in_a_cell: int = Field(default=40, ge=1)
    """Only this many of a cell's tokens count, so that a long text costs little."""


class Reading(NamedTuple):
    """Columns that are read in the same way."""

    role: Role
    habits: Habits
    columns: list[str]


class Universal(Tokenizer):
    """Reads each column by its role, in any script, and gives every token a `role` of its own."""

    name = "universal"
    uses_roles = True
    settings: UniversalSettings

    def fit(self, work: Work) -> JsonValue:
        return {"entity": work.entity, "roles": dict(work.roles), "habits": dict(work.habits)}

    def tokenize(self, cells: Table) -> Table:
        readings, kept = _readings(self.model)
        numbers = {name: at for at, reading in enumerate(readings) for name in reading.columns}
        reading_of = cells["column"].replace_strict(numbers, return_dtype=pl.UInt16).to_numpy()
        # Most cells repeat another, so each distinct text is worked on once.
        firsts, which = distinct(cells["text"].hash().to_numpy() ^ reading_of)
        texts = Table({"text": cells["text"].gather(firsts), "reading": reading_of[firsts]})
        found = [Table(schema={"cell": pl.UInt32, "text": pl.String, "role": kept})]
        for (number,), some in texts.with_row_index("cell").group_by("reading"):
            found.append(_tokens(some, readings[number], kept))
        tokens = pl.concat(found, rechunk=True)

        cell, counts, starts = tokens["cell"].to_numpy(), *np.zeros((2, texts.height), np.int64)
        borders = runs(cell)
        starts[cell[borders[:-1]]], counts[cell[borders[:-1]]] = borders[:-1], np.diff(borders)
        starts, counts = starts[which], np.minimum(counts, self.settings.most_in_a_cell)[which]
        own = tokens.drop("cell").gather(indices(starts, starts + counts))
        return cells.drop("text").gather(np.repeat(np.arange(len(which)), counts)).hstack(own)


def _readings(model: dict[str, Any]) -> tuple[list[Reading], pl.Enum]:
    """The ways in which the columns are read, and the roles of the tokens that are evidence."""
    readings: dict[str, Reading] = {}
    for column, name in model["roles"].items():
        habits = model["habits"][column]
        if (key := json.dumps([name, habits], sort_keys=True)) not in readings:
            readings[key] = Reading(plugin_named("role", name), habits, [])
        readings[key].columns.append(column)
    names = {name for role, _, _ in readings.values() for name in (role.name, *role.parts)}
    kept = (name for name in names if model["entity"] not in plugin_named("role", name).ignored_for)
    return list(readings.values()), pl.Enum(sorted({*kept, "other"}))


def _tokens(cells: Table, reading: Reading, kept: pl.Enum) -> Table:
    """The `text` and `role` of each distinct token of each `cell`."""
    role, habits, text = reading.role, reading.habits, pl.col("text")
    if role.defines("spell"):
        cells = cells.filter(~is_filler(text))
        cells = cells.with_columns(text=role.spell(cells["text"], habits))
    texts = in_latin_letters(cells["text"]) if habits["mixed_scripts"] else cells["text"]
    cells = cells.select("cell", text=normalized(texts, habits["day_first"]))
    nothing = [FILLER, "0+", *(NULL_WORDS if habits["null_words"] else [])]
    cells = cells.filter(~text.str.contains(rf"^\s*({'|'.join(nothing)})\s*$"))

    tokens = _character_pairs(cells.with_columns(text.str.extract_all(TOKEN)).explode("text"))
    tokens = role.label(tokens.with_columns(shortened(tokens["text"], LONGEST_TOKEN)), habits)
    labelled = tokens.select("cell", "text", pl.col("role").cast(kept, strict=False)).drop_nulls()
    # A flat and its house may have the same number.
    numbered = pl.col("role").to_physical() * text.str.contains(r"^\d")
    return labelled.filter((text.hash() ^ pl.col("cell") + numbered.hash()).is_first_distinct())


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
