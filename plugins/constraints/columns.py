"""Rules on the values of columns."""

from typing import Any, NamedTuple

import polars as pl
from pydantic import JsonValue

from pipeline.api import (
    Constraint,
    Mistake,
    Role,
    Rows,
    Sample,
    Settings,
    Table,
    Work,
    cells_of,
    is_day_first,
    is_filler,
    plugin_named,
    suggest,
)

from .spelling import standard_spelling

LEAST_CORRECTED = 5  # answers that a suggested rule must have got right where the matcher did not
MOST_CONTRADICTED = 0.05  # the share of the answers that it decides
SAMPLED_RECORDS, LEAST_VARIETY = 1_000, 0.5
# A run finds no role for a column that it does not compare, so a rule tries these on it.
SPELLED_ROLES = ("phone", "birth_date", "tax_number", "personal_number", "sex", "generation")


class ColumnSettings(Settings):
    columns: list[str | list[str]] = []  # noqa: RUF012
    """Each is a column, or a list of columns that count as one value."""


class RuledColumn(NamedTuple):
    group: str  # of `work.records`, and then the field within it
    field: str
    role: Role
    habits: dict[str, Any]

    def values(self, records: Table) -> pl.Series:
        return standard_spelling(_cells(records, self.group, self.field), self.role, self.habits)


def _cells(records: Table, group: str, field: str) -> pl.Series:
    return cells_of(records, group)[field] if group in ("cells", "carried") else records[group]


def _role_and_habits(work: Work, name: str) -> tuple[Role, dict[str, Any]]:
    """Return how a column that is not compared, such as an ignored one, writes its values."""
    cells = _cells(work.records.find(work.sample(SAMPLED_RECORDS)), *work.header[name])
    real = cells.to_frame().select(pl.when(~is_filler(pl.first())).then(pl.first())).to_series()
    sample = Sample.of({name: real.str.strip_chars()}, work.size)
    (column,) = sample.columns
    claims = {one: plugin_named("role", one).claim(column, sample) for one in SPELLED_ROLES}
    best = max(claims, key=claims.__getitem__)
    role = plugin_named("role", best if claims[best] else "other")
    day_first = is_day_first(column.values)
    if day_first is None:  # The compared columns have the setting, or a habit of their own.
        day_first = any(habits["day_first"] for habits in work.habits.values()) or None
    return role, {"day_first": day_first, **role.habits(column, "other")}


class _OnColumns(Constraint):
    settings: ColumnSettings

    def _values(self, work: Work) -> Rows:
        """Return a value for each record and rule, if the record fills all the rule's columns."""
        rules = {}
        for entry in self.settings.columns:
            names = [entry] if isinstance(entry, str) else entry
            if not names:
                raise Mistake(f"The constraint {self.name} has an empty list. Name its columns.")
            rules[f"{self.name}: {' + '.join(names)}"] = [self._column(work, n) for n in names]

        def of_part(records: Table) -> Table:
            found = [Table(schema={"record": pl.UInt32, "rule": pl.String, "value": pl.String})]
            for rule, columns in rules.items():
                value = pl.concat_str([one.values(records) for one in columns], separator=" | ")
                found.append(records.select("record", rule=pl.lit(rule), value=value))
            return pl.concat(found).drop_nulls()

        return work.records.map(of_part)

    def _fitting_columns(
        self, work: Work, answers: Table, columns: list[str], links: bool
    ) -> JsonValue:
        """Return the fewest columns whose rule corrects the matcher's mistakes, and makes none.

        `links` says whether the rule joins equal values, or else parts different ones.
        """
        records = work.records.find(pl.concat([answers["left"], answers["right"]]))
        rows = [records["record"].search_sorted(answers[end]) for end in ("left", "right")]
        agrees, mistaken = answers["same"] == links, answers["same"] != answers["linked"]
        decides, support = {}, {}
        for name in columns:
            values = self._column(work, name).values(records)
            is_equal = values.gather(rows[0]) == values.gather(rows[1])
            decided = (is_equal == links).fill_null(False)
            if (decided & ~agrees).sum() <= MOST_CONTRADICTED * int(decided.sum()):
                decides[name] = decided & agrees
                support[name] = (is_equal == answers["same"]).sum()
        chosen: list[JsonValue] = []
        while decides:
            best = max(decides, key=lambda name: ((decides[name] & mistaken).sum(), support[name]))
            if (decides[best] & mistaken).sum() < LEAST_CORRECTED:
                break
            chosen.append(best)
            mistaken &= ~decides.pop(best)
        return chosen

    def _column(self, work: Work, name: str) -> RuledColumn:
        if name not in work.header:
            try:
                name = work.column(name)  # as another of the files calls it
            except Mistake:
                raise Mistake(
                    f"The constraint {self.name} names {name!r}, which is no column. "
                    f"{suggest(name, work.header)}"
                ) from None
        group, field = work.header[name]
        if group != "cells":
            return RuledColumn(group, field, *_role_and_habits(work, name))
        role = plugin_named("role", work.roles.get(field, "other"))
        return RuledColumn(group, field, role, work.habits[field])


class NeverIfDifferent(_OnColumns):
    """Keeps records apart if they have different values in any of the columns."""

    name = "never_if_different"

    def cannot_link(self, work: Work) -> Rows:
        return self._values(work)

    def suggest(self, work: Work, answers: Table) -> JsonValue:
        if answers.filter("linked", ~pl.col("same")).height < LEAST_CORRECTED:
            return None
        return self._fitting_columns(work, answers, sorted(work.columns), links=False)


class AlwaysIfSame(_OnColumns):
    """Joins records that have the same value in any of the columns."""

    name = "always_if_same"

    def must_link(self, work: Work) -> Rows:
        return self._values(work)

    def suggest(self, work: Work, answers: Table) -> JsonValue:
        """Only a varied column of identifiers, such as emails or tax numbers, is suggested."""
        if answers.filter("same", ~pl.col("linked")).height < LEAST_CORRECTED:
            return None
        sample, varied = work.records.find(work.sample(SAMPLED_RECORDS)), []
        for name in sorted(work.columns):
            column = self._column(work, name)
            if column.role.is_distinctive:
                values = column.values(sample).drop_nulls()
                if values.n_unique() >= LEAST_VARIETY * len(values):
                    varied.append(name)
        return self._fitting_columns(work, answers, varied, links=True)
