"""A condition as it holds for an entity, and as one of its records can foretell it."""

from collections.abc import Callable, Mapping
from decimal import Decimal

import polars as pl

from pipeline.api import as_number
from pipeline.sql.reading import Cells, Reader
from pipeline.sql.statement import BETWEEN, ONE_SIDED, PICKED, Aggregate, Condition, Operand, Test

Values = Callable[[Aggregate], Cells]


def combined(condition: Condition, outcome: Callable[[Test], pl.Expr]) -> pl.Expr:
    if isinstance(condition, Test):
        return outcome(condition)
    parts = [combined(part, outcome) for part in condition.parts]
    return pl.all_horizontal(True, *parts) if condition.needs_all else pl.any_horizontal(parts)


def passes(test: Test, values: Values, reader: Reader) -> pl.Expr:
    """As in SQL, a comparison with a null fails whether or not it is negated."""

    def forms(one: Operand, other: Operand) -> list[pl.Expr]:
        if isinstance(one, Aggregate):
            return [pl.lit(form) for form in values(one)]
        if one is None:
            return [pl.lit(None, pl.String)] * 2
        return [pl.lit(str(one)), pl.lit(reader.plain_literal(one, other) or str(one))]

    sides = test.left, test.right
    (left, plain_left), (right, plain_right) = forms(*sides), forms(*sides[::-1])
    if test.kind == "is null":
        found = left.is_null()
    elif isinstance(test.kind, str):
        pieces = (
            {"%": ".*", "_": "."}.get(mark) or pl.escape_regex(mark) for mark in str(test.right)
        )
        found = left.str.contains(f"(?s{'i' * (test.kind == 'ilike')})^{''.join(pieces)}$")
    elif any(map(reader.is_date, sides)):
        found = test.kind(plain_left, plain_right)
        if test.kind not in ONE_SIDED:  # A mistyped date can still be asked for as it is written.
            found = found.fill_null(test.kind(left, right))
    else:
        # Long account numbers differ in digits that a float does not have.
        exactly = (side.cast(pl.Int128, strict=False) for side in (plain_left, plain_right))
        roughly = as_number(plain_left), as_number(plain_right)
        found = pl.coalesce(test.kind(*exactly), test.kind(*roughly))
        if _is_about_text(test, reader):
            found = test.kind(left, right)
        elif not any(isinstance(one, str) or _is_numeric(one) for one in sides):
            found = found.fill_null(test.kind(left, right))
    return (~found if test.negated else found).fill_null(False)


def foretold(test: Test, cells: Values, reader: Reader) -> pl.Expr:
    """An entity can pass only if this holds for one of its records, which is then a seed."""
    aggregates = [one for one in (test.left, test.right) if isinstance(one, Aggregate)]
    if len(aggregates) == 1 and aggregates[0].function in (
        PICKED | BETWEEN if test.kind in ONE_SIDED else PICKED
    ):
        return passes(test, cells, reader)
    return pl.lit(True)


def rarest(condition: Condition, counts: Mapping[Test, int]) -> list[Test] | None:
    """Tests of which every passing entity passes one, with as few seeds as may be. None for all."""
    if isinstance(condition, Test):
        return [condition]
    parts = [found for part in condition.parts if (found := rarest(part, counts))]
    if condition.needs_all:
        return min(parts, key=lambda found: sum(map(counts.__getitem__, found)), default=None)
    return [test for found in parts for test in found]


def _is_about_text(test: Test, reader: Reader) -> bool:
    """A quoted text is compared as text, unless it is an amount that others are to lie beyond."""
    sides = test.left, test.right
    return not any(map(_is_numeric, sides)) and any(
        isinstance(one, str) and not (test.kind in ONE_SIDED and reader.plain_literal(one, other))
        for one, other in (sides, sides[::-1])
    )


def _is_numeric(operand: Operand) -> bool:
    return isinstance(operand, Decimal) or (
        isinstance(operand, Aggregate) and operand.function not in PICKED
    )
