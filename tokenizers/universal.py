"""The default tokenizer. It normalises text in any script, and drops what is not evidence."""

import json
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic import Field, JsonValue

from pipeline.api import (
    FILLER,
    Array,
    Habits,
    Role,
    Settings,
    Table,
    Tokenizer,
    Work,
    distinct,
    enum_numbers,
    is_filler,
    plugin_named,
    runs,
)

from .copying import copies
from .scanning import words
from .spellings import in_latin_letters, normalized

NULL_WORDS = ["null", "nan", "na", "nil"]

IS_FILLER = is_filler(pl.first())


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
        groups, kept = self._groups
        columns, group_numbers = self._columns
        group_of = group_numbers[enum_numbers(cells["column"].cast(columns))]
        # Most cells repeat another, so each distinct text is tokenized only once.
        firsts, which = _distinct_by_group(cells["text"], group_of)
        tokens = _tokens(cells["text"][firsts], group_of[firsts], groups, kept)
        cell, token = copies(tokens, which, self.settings.most_in_a_cell)
        return cells["record", "column"][cell].hstack(tokens["text", "role"][token])

    @cached_property
    def _columns(self) -> tuple[pl.Enum, Array]:
        """The table's columns, and the number of each one's group."""
        numbers = {name: at for at, group in enumerate(self._groups[0]) for name in group.columns}
        names = list(self.model["roles"])
        return pl.Enum(names), np.array([numbers[name] for name in names], np.uint16)

    @cached_property
    def _groups(self) -> tuple[list[ColumnGroup], pl.Enum]:
        """The groups of columns, and the token roles that are evidence for this entity."""
        groups: dict[str, ColumnGroup] = {}
        for column, name in self.model["roles"].items():
            habits = self.model["habits"][column]
            if (key := json.dumps([name, habits], sort_keys=True)) not in groups:
                groups[key] = ColumnGroup(plugin_named("role", name), habits, [])
            groups[key].columns.append(column)
        names = {name for role, _, _ in groups.values() for name in (role.name, *role.parts)}
        entity = self.model["entity"]
        kept = (name for name in names if entity not in plugin_named("role", name).ignored_for)
        ordered = sorted(groups.values(), key=lambda group: bool(group.habits["day_first"]))
        return ordered, pl.Enum(sorted({*kept, "other"}))


def _distinct_by_group(texts: pl.Series, group_of: Array) -> tuple[Array, Array]:
    """Return a row for each distinct text of each group in turn, and which of those each row is."""
    firsts, which = distinct(texts.hash().to_numpy() ^ group_of)
    order, ranks = np.argsort(group_of[firsts], kind="stable"), np.empty_like(firsts)
    ranks[order] = np.arange(len(order))
    return firsts[order].astype(np.uint32), ranks[which]


def _tokens(texts: pl.Series, group_of: Array, groups: list[ColumnGroup], kept: pl.Enum) -> Table:
    """Return the `text` and `role` of each token of each `cell`, which numbers the texts.

    They are in order of group. A call to Polars takes long beside the work on one record, so each
    step that is the same for all groups is done once.
    """
    if texts.is_empty():
        return Table(schema={"cell": pl.UInt32, "text": pl.String, "role": kept})
    borders = runs(group_of)
    present = [groups[number] for number in group_of[borders[:-1]]]

    def of_groups(flags: Iterable[bool]) -> Array:
        return np.array(list(flags)).repeat(np.diff(borders))

    spelled = [
        _spelled(texts[start:end], group)
        for group, (start, end) in zip(present, pairwise(borders), strict=True)
    ]
    by_order = groupby(
        zip(present, spelled, strict=True), lambda one: bool(one[0].habits["day_first"])
    )
    cells = pl.concat(
        normalized(pl.concat(cells for _, cells in some), day_first) for day_first, some in by_order
    )
    is_null = cells.str.contains(rf"^\s*({FILLER}|0+)\s*$").to_numpy(writable=True)
    # A role's own spelling may hide filler, so that is looked for in the cell as it was given too.
    if len(rows := np.flatnonzero(of_groups(group.role.defines("spell") for group in present))):
        is_null[rows] |= texts[rows].to_frame().select(IS_FILLER).to_series().to_numpy()
    if len(rows := np.flatnonzero(of_groups(group.habits["null_words"] for group in present))):
        is_null[rows] |= cells[rows].str.contains(rf"^\s*({'|'.join(NULL_WORDS)})\s*$").to_numpy()
    found = words(cells.scatter(np.flatnonzero(is_null), "") if is_null.any() else cells)

    starts = np.searchsorted(found["cell"].to_numpy(), borders)
    labelled = [
        group.role.label(found[start:end], group.habits)
        for group, (start, end) in zip(present, pairwise(starts), strict=True)
    ]
    tokens: Table = pl.concat(
        one["cell", "text"].hstack([one["role"].cast(kept, strict=False)]) for one in labelled
    )
    return (tokens.drop_nulls() if any(map(pl.Series.has_nulls, tokens)) else tokens).rechunk()


def _spelled(cells: pl.Series, group: ColumnGroup) -> pl.Series:
    cells = group.role.spell(cells, group.habits)
    return in_latin_letters(cells) if group.habits["mixed_scripts"] else cells
