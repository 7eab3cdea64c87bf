"""Understand: detects each column's role and the kind of entity, from a sample of records."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from pipeline.api import Mistake, Work, cells_of, is_day_first, is_filler, suggest
from pipeline.protocols.outcomes import InputTable, Understanding
from pipeline.protocols.roles import ENTITIES, UNKNOWN, Column, Entity, Role, Sample

RECORDS_SAMPLED, CELLS_SAMPLED, LONGEST_CELL = 3_000, 300_000, 300
LEAST_CLAIM = 0.3
NULL_WORDS = ["null", "nan", "na", "nil"]  # These are also names, so they must be common to count.
FEW_OF_A_SCRIPT = 0.005


def understand(
    work: Work,
    roles: Sequence[Role],
    given_roles: Mapping[str, str] | None = None,
    given_entity: Entity | None = None,
    day_first: bool | None = None,
) -> Understanding:
    """Find each column's role and the kind of entity, wherever the user has not given them."""
    by_name = {role.name: role for role in roles}
    given = _by_evidence_column(work, given_roles)
    for name, role in given.items():
        if role not in by_name:
            raise Mistake(f"There is no role {role!r} for {name!r}. {suggest(role, by_name)}")
    table, with_nulls = _sample(work)
    for _ in range(2):  # What one column is may depend on what the others are.
        table = replace(table, roles=_best_claims(work, table, roles) | given, notes={})

    chosen = {name: by_name[role] for name, role in table.roles.items() if role in by_name}
    suggested = _entity(set(chosen.values()))
    entity = given_entity or suggested
    ignored = [name for name, role in chosen.items() if entity in role.ignored_for]
    if len(ignored) == len(table.columns):
        if given_entity:
            cure = "Set roles, or change --entity."
            raise Mistake(f"No column says what {entity} a record is. {cure}")
        # Nothing would be compared, so the detected roles are dropped.
        table = replace(table, roles=dict.fromkeys(ignored, UNKNOWN) | given)
        chosen = {name: by_name[role] for name, role in given.items()}
        ignored = [name for name in ignored if name in given and len(given) < len(ignored)]
    doubts = []
    if entity != UNKNOWN and not any(entity in role.names for role in chosen.values()):
        doubts.append(
            f"No column was found that names the {entity}. The setting roles can say which."
        )

    habits = {}
    for column in table.columns:
        habits[column.name] = _spelling(column, day_first)
        habits[column.name]["null_words"] = column.name in with_nulls
        if column.name in chosen:
            habits[column.name] |= chosen[column.name].habits(column, entity)
    dates = _dates_in_three_columns(table, chosen)
    overruled, found = entity != suggested, dict(table.roles)
    return Understanding(entity, overruled, found, habits, ignored, dates, doubts=doubts)


def all_roles(table: InputTable, understanding: Understanding) -> dict[str, str]:
    """Return the role of each id column and each evidence column."""
    return dict.fromkeys(filter(None, table.id_columns.values()), "id") | understanding.roles


def _by_evidence_column(work: Work, roles: Mapping[str, str] | None) -> dict[str, str]:
    """Return the user's roles by evidence column, without ids and ignored columns."""
    ids = {*work.table.id_columns.values()}
    found = {}
    for name, role in (roles or {}).items():
        if name in ids and role != "id":
            raise Mistake(f"{name!r} holds the ids. To make it a {role}, pass --id-column none.")
        if name in work.columns or name not in {*work.header, *ids}:
            try:
                found[work.column(name)] = role
            except Mistake as mistake:
                raise Mistake(f"The setting roles names a missing column. {mistake}") from None
    return found


def _sample(work: Work) -> tuple[Sample, set[str]]:
    """Return a sample, and the columns in which words such as `null` stand for no value."""
    wanted = work.sample(max(50, min(RECORDS_SAMPLED, CELLS_SAMPLED // len(work.columns))))
    records = work.find(work.records.select("cells"), wanted)
    # All cells are cleaned together, since the pattern for filler is slow to compile.
    text = pl.first().str.strip_chars().str.head(LONGEST_CELL)
    all_cells = pl.concat(cells_of(records).values()).to_frame()
    is_null_word = text.str.to_lowercase().is_in(NULL_WORDS)
    cells, is_null = all_cells.select(pl.when(~is_filler(text)).then(text), null=is_null_word)
    columns, with_nulls = {}, set()
    for number, name in enumerate(work.columns):
        rows = slice(number * records.height, (number + 1) * records.height)
        own = cells[rows]
        if is_null[rows].sum() >= max(3, 0.04 * records.height):
            own = own.set(is_null[rows], None)
            with_nulls.add(name)
        columns[name] = own
    return Sample.of(columns, work.size), with_nulls


def _best_claims(work: Work, table: Sample, roles: Sequence[Role]) -> dict[str, str]:
    def claims(role: Role) -> list[tuple[float, str]]:
        return [(role.claim(column, table), role.name) for column in table.columns]

    # Most of the time goes to compiling their patterns, which threads can share.
    by_role = work.together(*(partial(claims, role) for role in roles))
    best = (max((one[at] for one in by_role), default=(0, "")) for at in range(len(table.columns)))
    return {
        column.name: name if claim >= LEAST_CLAIM else UNKNOWN
        for column, (claim, name) in zip(table.columns, best, strict=True)
    }


def _entity(roles: set[Role]) -> Entity:
    """Return the entity with most points, among those that a column names. People win ties."""
    points = Counter[Entity]()
    for role in sorted(roles, key=lambda role: role.name):
        points.update(role.suggests)
    named = [entity for entity in ENTITIES if any(entity in role.names for role in roles)]
    return max((one for one in named if points[one] > 0), key=points.__getitem__, default="other")


def _spelling(column: Column, day_first: bool | None) -> dict[str, Any]:
    """Detect the habits that apply to a column of any role."""
    latin = column.share(r"^[^\p{L}]*\p{Latin}[\p{Latin}[^\p{L}]]*$")
    foreign = column.share(r"^[^\p{L}]*[\p{L}--\p{Latin}][^\p{Latin}]*$")
    has_dates = column.share(r"\d[/.-]\s?\d\d?[/.-]\s?\d\d") > 0
    found = is_day_first(column.values) if has_dates else None
    return {
        "day_first": day_first if found is None else found,
        "mixed_scripts": min(latin, foreign) > 0 and latin > FEW_OF_A_SCRIPT,
    }


def _dates_in_three_columns(table: Sample, roles: Mapping[str, Role]) -> list[list[str]]:
    """Return the year, month and day columns of each date that is split in three."""
    dates, pieces = [], []
    for column in table.columns:
        is_date = column.name in roles and roles[column.name].compared_as == "date"
        if is_date and column.share(r"^(\d{1,4}(\.0)?|\p{L}+\.?)$") > 0.9:
            pieces.append(column)
    while len(pieces) >= 3:
        three = pieces[:3]
        if len({roles[column.name] for column in three}) > 1:
            pieces = pieces[1:]
            continue
        # A month is a word or the least of the three numbers, and a year is the greatest.
        month, day, year = sorted(three, key=_typical_top)
        if _typical_top(year) > 31 >= _typical_top(day):
            dates.append([year.name, month.name, day.name])
        pieces = pieces[3:]
    return dates


def _typical_top(column: Column) -> float:
    return column.values.cast(pl.Float64, strict=False).quantile(0.9) or 0.0
