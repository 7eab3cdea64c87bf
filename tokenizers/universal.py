"""The default tokenizer. It normalises text in any script, and drops what is not evidence."""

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


class ColumnGroup(NamedTuple):
    """A group of columns with the same role and habits, which are tokenized together."""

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
        groups, kept = _column_groups(self.model)
        numbers = {name: at for at, group in enumerate(groups) for name in group.columns}
        group_of = cells["column"].replace_strict(numbers, return_dtype=pl.UInt16).to_numpy()
        # Most cells repeat another, so each distinct text is tokenized only once.
        firsts, which = distinct(cells["text"].hash().to_numpy() ^ group_of)
        texts = Table({"text": cells["text"].gather(firsts), "group": group_of[firsts]})
        parts = [Table(schema={"cell": pl.UInt32, "text": pl.String, "role": kept})]
        for (number,), some in texts.with_row_index("cell").group_by("group"):
            parts.append(_tokens(some, groups[number], kept))
        tokens = pl.concat(parts, rechunk=True)

        # Copy the tokens of each distinct text back to all the cells that have it.
        cell = tokens["cell"].to_numpy()
        counts = np.zeros(texts.height, np.int64)
        starts = np.zeros(texts.height, np.int64)
        borders = runs(cell)
        starts[cell[borders[:-1]]] = borders[:-1]
        counts[cell[borders[:-1]]] = np.diff(borders)
        starts = starts[which]
        counts = np.minimum(counts, self.settings.most_in_a_cell)[which]
        own = tokens.drop("cell").gather(indices(starts, starts + counts))
        return cells.drop("text").gather(np.repeat(np.arange(len(which)), counts)).hstack(own)


def _column_groups(model: dict[str, Any]) -> tuple[list[ColumnGroup], pl.Enum]:
    """Return the groups of columns, and the token roles that are evidence for this entity."""
    groups: dict[str, ColumnGroup] = {}
    for column, name in model["roles"].items():
        habits = model["habits"][column]
        if (key := json.dumps([name, habits], sort_keys=True)) not in groups:
            groups[key] = ColumnGroup(plugin_named("role", name), habits, [])
        groups[key].columns.append(column)
    names = {name for role, _, _ in groups.values() for name in (role.name, *role.parts)}
    kept = (name for name in names if model["entity"] not in plugin_named("role", name).ignored_for)
    return list(groups.values()), pl.Enum(sorted({*kept, "other"}))


def _tokens(cells: Table, group: ColumnGroup, kept: pl.Enum) -> Table:
    """Return the `text` and `role` of each distinct token of each `cell`."""
    role = group.role
    habits = group.habits
    text = pl.col("text")
    if role.defines("spell"):
        cells = cells.filter(~is_filler(text))
        cells = cells.with_columns(text=role.spell(cells["text"], habits))
    texts = in_latin_letters(cells["text"]) if habits["mixed_scripts"] else cells["text"]
    cells = cells.select("cell", text=normalized(texts, habits["day_first"]))
    null_patterns = [FILLER, "0+"]
    if habits["null_words"]:
        null_patterns += NULL_WORDS
    cells = cells.filter(~text.str.contains(rf"^\s*({'|'.join(null_patterns)})\s*$"))

    tokens = _character_pairs(cells.with_columns(text.str.extract_all(TOKEN)).explode("text"))
    tokens = role.label(tokens.with_columns(shortened(tokens["text"], LONGEST_TOKEN)), habits)
    labelled = tokens.select("cell", "text", pl.col("role").cast(kept, strict=False)).drop_nulls()
    # Equal numbers with different roles are both kept, since a flat and its house may share one.
    numbered = pl.col("role").to_physical() * text.str.contains(r"^\d")
    return labelled.filter((text.hash() ^ pl.col("cell") + numbered.hash()).is_first_distinct())


def _character_pairs(tokens: Table) -> Table:
    """Replace each token in a script without spaces by its pairs of adjacent characters."""
    if str(tokens["text"].max()) < "\x80":  # all start in ASCII
        return tokens
    text = pl.col("text")
    unspaced = tokens["text"].str.contains(f"^[{UNSPACED}]")
    if not unspaced.any():
        return tokens
    joined = tokens.with_columns(text.str.replace_all(" ", "", literal=True), unspaced=unspaced)
    pairs = pl.when("unspaced").then(text.str.len_chars().clip(2) - 1).otherwise(1)
    pair = pl.when("unspaced").then(text.str.slice(pl.col("at"), 2)).otherwise(text)
    return joined.with_columns(at=pl.int_ranges(pairs)).explode("at").select("cell", pair)
