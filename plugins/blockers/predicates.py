"""Blocking by a rule that the user declares, such as the same first name and year of birth."""

import itertools
from collections.abc import Iterable
from typing import Any

import polars as pl
from pydantic import field_validator

from pipeline.api import (
    Blocker,
    Rows,
    Settings,
    Table,
    Work,
    as_date,
    cells_of,
    folded,
    is_filler,
    suggest,
)

PARTS = ("whole", "first", "last", "year", "month", "day")
MOST_ALTERNATIVES = 256

Term = tuple[str, str]  # a part, and its column


class PredicateSettings(Settings):
    rule: Any = None
    """A column, a part such as `{first: COLUMN}`, or `all` or `any` of a list. By default, any."""

    day_first: bool = False
    """Whether 03/04/1971 is in April."""

    @field_validator("rule")
    @classmethod
    def _is_well_formed(cls, rule: Any) -> Any:
        if rule is not None:
            alternatives(rule)
        return rule


class Predicates(Blocker):
    """Compares the records that agree in all the parts of any alternative of a rule."""

    name = "predicates"
    settings: PredicateSettings

    def keyed(self, work: Work) -> Rows:
        rule = alternatives(self.settings.rule or {"any": work.columns})
        terms = sorted({term for conjunction in rule for term in conjunction})
        work.check_columns(column for _, column in terms)

        def keys(part: Table) -> Table:
            cells = cells_of(part)
            values = {(kind, column): self._part(kind, cells[column]) for kind, column in terms}
            tables = (
                part.select(
                    "record",
                    key=pl.concat_str(
                        pl.lit(str(number)), *map(values.get, conjunction), separator="\0"
                    ),
                )
                for number, conjunction in enumerate(rule)
            )
            return pl.concat(tables).drop_nulls()

        return work.records.select("cells").map(keys)

    def _part(self, kind: str, cells: pl.Series) -> pl.Series:
        text = pl.when(~is_filler(pl.first())).then(pl.first())
        if kind in ("year", "month", "day"):
            part = getattr(as_date(text, self.settings.day_first).dt, kind)().cast(pl.String)
        else:
            words = folded(text).str.extract_all(r"\w+").list
            part = {"whole": words.join(""), "first": words.first(), "last": words.last()}[kind]
        return cells.to_frame().select(part.replace("", None)).to_series()


def alternatives(rule: Any) -> list[list[Term]]:
    """Return a rule as an OR of ANDs, or raise `ValueError` if it is malformed."""
    if isinstance(rule, str):
        return [[("whole", rule)]]
    if not isinstance(rule, dict) or len(rule) != 1:
        raise ValueError(f"a rule is a column or has exactly one key, unlike {rule!r}")
    ((kind, inner),) = rule.items()
    if kind in PARTS and isinstance(inner, str):
        return [[(kind, inner)]]
    if kind not in (*PARTS, "all", "any"):
        raise ValueError(
            f"{kind!r} is no kind of rule. {suggest(str(kind), [*PARTS, 'all', 'any'])[:-1]}"
        )
    if kind in PARTS or not isinstance(inner, list) or not inner:
        raise ValueError(f"{kind} takes {'a column' if kind in PARTS else 'a list of rules'}")
    nested = list(map(alternatives, inner))
    if kind == "any":
        combined: Iterable[Iterable[Term]] = itertools.chain(*nested)
    else:
        combined = map(itertools.chain.from_iterable, itertools.product(*nested))
    conjunctions = [list(terms) for terms in itertools.islice(combined, MOST_ALTERNATIVES + 1)]
    if len(conjunctions) > MOST_ALTERNATIVES:
        raise ValueError(f"it has over {MOST_ALTERNATIVES} alternatives")
    return conjunctions
