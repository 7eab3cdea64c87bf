"""A condition as it holds for an entity, and as one of its records can foretell it."""

import operator
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal

import polars as pl

from pipeline.protocols.values import as_number
from pipeline.sql.statement import BETWEEN, PICKED, Aggregate, Condition, Operand, Statement, Test

Values = Callable[[Aggregate], pl.Expr]  # as text, and null for a blank
ONE_SIDED = operator.lt, operator.le, operator.gt, operator.ge


def combined(condition: Condition, outcome: Callable[[Test], pl.Expr]) -> pl.Expr:
    if isinstance(condition, Test):
        return outcome(condition)
    parts = [combined(part, outcome) for part in condition.parts]
    return pl.all_horizontal(True, *parts) if condition.needs_all else pl.any_horizontal(parts)


def tests(condition: Condition) -> Iterator[Test]:
    if isinstance(condition, Test):
        yield condition
    else:
        for part in condition.parts:
            yield from tests(part)


def ordered_columns(statement: Statement) -> set[str]:
    """Those whose cells the query asks to be less or greater than others."""
    compared = (test for test in tests(statement.having) if test.kind in ONE_SIDED)
    operands = [
        *(order.by for order in statement.order),
        *(side for test in compared for side in (test.left, test.right)),
        *(one for one in statement.aggregates if one.function in ("MIN", "MAX")),
    ]
    return {
        str(one.column) for one in operands if isinstance(one, Aggregate) and one.function in PICKED
    }


def passes(test: Test, values: Values) -> pl.Expr:
    """As in SQL, a comparison with a null fails whether or not it is negated."""
    sides = test.left, test.right
    left, right = (
        values(one)
        if isinstance(one, Aggregate)
        else pl.lit(None if one is None else str(one), pl.String)
        for one in sides
    )
    if test.kind == "is null":
        found = left.is_null()
    elif isinstance(test.kind, str):
        pieces = (
            {"%": ".*", "_": "."}.get(mark) or pl.escape_regex(mark) for mark in str(test.right)
        )
        found = left.str.contains(f"(?s{'i' * (test.kind == 'ilike')})^{''.join(pieces)}$")
    else:
        # Long account numbers differ in digits that a float does not have.
        exactly = test.kind(*(side.cast(pl.Int128, strict=False) for side in (left, right)))
        as_numbers = pl.coalesce(exactly, test.kind(as_number(left), as_number(right)))
        as_texts = test.kind(left, right)
        if any(map(_is_numeric, sides)):
            found = as_numbers
        else:
            found = (
                as_texts
                if any(isinstance(one, str) for one in sides)
                else pl.coalesce(as_numbers, as_texts)
            )
    return (~found if test.negated else found).fill_null(False)


def foretold(test: Test, cells: Values) -> pl.Expr:
    """An entity can pass only if this holds for one of its records, which is then a seed."""
    aggregates = [one for one in (test.left, test.right) if isinstance(one, Aggregate)]
    if len(aggregates) == 1 and aggregates[0].function in (
        PICKED | BETWEEN if test.kind in ONE_SIDED else PICKED
    ):
        return passes(test, cells)
    return pl.lit(True)


def rarest(condition: Condition, counts: Mapping[Test, int]) -> list[Test] | None:
    """Tests of which every passing entity passes one, with as few seeds as may be. None for all."""
    if isinstance(condition, Test):
        return [condition]
    parts = [found for part in condition.parts if (found := rarest(part, counts))]
    if condition.needs_all:
        return min(parts, key=lambda found: sum(map(counts.__getitem__, found)), default=None)
    return [test for found in parts for test in found]


def _is_numeric(operand: Operand) -> bool:
    return isinstance(operand, Decimal) or (
        isinstance(operand, Aggregate) and operand.function not in PICKED
    )
