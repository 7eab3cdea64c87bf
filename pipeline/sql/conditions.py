"""Evaluates HAVING: exactly for entities, and as a necessary condition for single records."""

from collections.abc import Callable, Mapping
from decimal import Decimal

import polars as pl

from pipeline.api import as_number
from pipeline.sql.reading import Cells, Reader
from pipeline.sql.statement import AVERAGED, PICKED, Aggregate, Condition, Operand, Predicate

WILDCARDS = {"%": ".*", "_": "."}
Values = Callable[[Aggregate], Cells]


def combined(condition: Condition, outcome: Callable[[Predicate], pl.Expr]) -> pl.Expr:
    if isinstance(condition, Predicate):
        return outcome(condition)
    parts = [combined(part, outcome) for part in condition.parts]
    return pl.all_horizontal(True, *parts) if condition.needs_all else pl.any_horizontal(parts)


def passes(test: Predicate, values: Values, reader: Reader) -> pl.Expr:
    """Evaluate a predicate. As in SQL, a comparison with null fails, even if it is negated."""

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
        pattern = "".join(WILDCARDS.get(mark) or pl.escape_regex(mark) for mark in str(test.right))
        flags = "si" if test.kind == "ilike" else "s"
        found = left.str.contains(f"(?{flags})^{pattern}$")
    elif any(map(reader.is_date, sides)):
        found = test.kind(plain_left, plain_right)
        if not test.is_inequality:  # a mistyped date can be asked for as it is written
            found = found.fill_null(test.kind(left, right))
    else:
        # Long account numbers differ in digits that a float does not have.
        as_integers = (side.cast(pl.Int128, strict=False) for side in (plain_left, plain_right))
        as_floats = as_number(plain_left), as_number(plain_right)
        found = pl.coalesce(test.kind(*as_integers), test.kind(*as_floats))
        if _is_about_text(test, reader):
            found = test.kind(left, right)
        elif not any(isinstance(one, str) or _is_numeric(one) for one in sides):
            found = found.fill_null(test.kind(left, right))
    return (~found if test.negated else found).fill_null(False)


def may_pass(test: Predicate, cells: Values, reader: Reader) -> pl.Expr:
    """Test single records. An entity can pass only if one of its records, a seed, does."""
    aggregates = [one for one in (test.left, test.right) if isinstance(one, Aggregate)]
    bounded = PICKED | AVERAGED if test.is_inequality else PICKED
    if len(aggregates) == 1 and aggregates[0].function in bounded:
        return passes(test, cells, reader)
    return pl.lit(True)


def most_selective(condition: Condition, counts: Mapping[Predicate, int]) -> list[Predicate] | None:
    """Return the most selective predicates of which any answer passes one, or None."""
    if isinstance(condition, Predicate):
        return [condition]
    parts = [found for part in condition.parts if (found := most_selective(part, counts))]
    if condition.needs_all:
        return min(parts, key=lambda found: sum(map(counts.__getitem__, found)), default=None)
    return [test for found in parts for test in found]


def _is_about_text(test: Predicate, reader: Reader) -> bool:
    """Whether to compare as text: a quoted literal is, unless it bounds an amount."""
    sides = test.left, test.right
    return not any(map(_is_numeric, sides)) and any(
        isinstance(one, str) and not (test.is_inequality and reader.plain_literal(one, other))
        for one, other in (sides, sides[::-1])
    )


def _is_numeric(operand: Operand) -> bool:
    is_computed = isinstance(operand, Aggregate) and operand.function not in PICKED
    return is_computed or isinstance(operand, Decimal)
