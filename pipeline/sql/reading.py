"""Parses the cells and literals of a query by the convention of each column."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from operator import eq, ne
from typing import NamedTuple

import polars as pl

from pipeline.api import Convention, Mistake, as_number
from pipeline.records.conventions import Conventions
from pipeline.sql.statement import PICKED, Aggregate, Operand, Predicate, Statement, predicates


class Cells(NamedTuple):
    """Values as they are `written`, and in the `plain` form that they are compared in."""

    written: pl.Series
    plain: pl.Series


YEAR_OR_MONTH = r"[0-9]{4}(-[0-9]{2})?|2|19|20"  # or the start of a year
ISO_DATE = r"[0-9]{4}-[0-9]{2}"


@dataclass(frozen=True)
class Reader:
    statement: Statement
    conventions: Conventions

    def without_filler(self, column: str, cells: pl.Series) -> pl.Series:
        """Replace filler by null, unless the query asks for it: `VOTE(a) = 'unknown'`."""
        asked = [
            text.lower().strip("%")
            for test, one, text in self._comparisons()
            if one.column == column and isinstance(text, str) and not test.is_inequality
        ]
        is_asked = cells.str.to_lowercase().is_in(asked).fill_null(False)
        return cells.zip_with(is_asked, self.conventions.by_column[column].without_filler(cells))

    def read(self, column: str, cells: pl.Series) -> Cells:
        written = self.without_filler(column, cells)
        return Cells(written, self.conventions.by_column[column].plain(written))

    def plain_literal(self, literal: str | Decimal, beside: Operand) -> str | None:
        """Convert a literal to the plain form of the column beside it, or return None."""
        if not isinstance(beside, Aggregate):
            return None
        convention, text = self._convention(beside), pl.Series([str(literal)])
        if convention.kind == "date" and re.fullmatch(YEAR_OR_MONTH, str(literal)):
            return str(literal)  # A year or a month comes just before its first day.
        if convention.kind != "date" and isinstance(literal, Decimal):
            return str(literal)
        if convention.kind == "text" or convention.is_ambiguous(text).item():
            return None
        plain: str | None = convention.plain(text).item()
        is_number = pl.select(as_number(pl.lit(plain, pl.String))).item() is not None
        return plain if convention.kind == "date" or is_number else None

    def is_date(self, operand: Operand) -> bool:
        return isinstance(operand, Aggregate) and self._convention(operand).kind == "date"

    def check_literals(self) -> None:
        """Refuse an inequality between dates or amounts and a literal that is not one."""
        for test, one, literal in self._comparisons():
            if not test.is_inequality or not isinstance(literal, str | Decimal):
                continue
            if self.plain_literal(literal, one):
                continue
            if self.is_date(one):
                raise Mistake(
                    f"The query compares the dates in {one.column!r} with {str(literal)!r}, "
                    "which is no date or could be two. Write it as '2025-04-03'."
                )
            if self._convention(one).kind == "amount" and re.match(ISO_DATE, str(literal)):
                raise Mistake(
                    f"The query compares the numbers in {one.column!r} with the date "
                    f"{str(literal)!r}. Write it as they are written, such as 20250403."
                )

    def check(self, columns: Mapping[str, pl.Series]) -> None:
        """Refuse the cells that the query could misread."""
        ordered = {order.by for order in self.statement.order}
        ordered |= {one for one in self.statement.aggregates if one.function in ("MIN", "MAX")}
        numeric = {one for one in self.statement.aggregates if one.function not in PICKED}
        for test, one, other in self._comparisons():
            kind = self._convention(one).kind
            if isinstance(other, Decimal) and kind == "text":
                numeric.add(one)
            elif (
                test.is_inequality
                or not isinstance(other, str)
                or (kind == "date" and test.kind in (eq, ne) and self.plain_literal(other, one))
            ):
                ordered.add(one)
        for column in _columns(ordered):
            self.conventions.by_column[column].check_order(columns[column])
        for column in _columns(numeric):
            self.conventions.by_column[column].check_numbers(columns[column])

    def _convention(self, aggregate: Aggregate) -> Convention:
        if aggregate.function in PICKED:
            return self.conventions.by_column[str(aggregate.column)]
        return Convention(str(aggregate.column), "amount", decimal_comma=False)

    def _comparisons(self) -> list[tuple[Predicate, Aggregate, Operand]]:
        """List each aggregate in HAVING, with its predicate and the other operand."""
        return [
            (test, one, other)
            for test in predicates(self.statement.having)
            for one, other in ((test.left, test.right), (test.right, test.left))
            if isinstance(one, Aggregate) and other is not None
        ]


def _columns(aggregates: set[Aggregate]) -> list[str]:
    return sorted({str(one.column) for one in aggregates if one.function != "COUNT"})
