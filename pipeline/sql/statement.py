"""Validates a parsed query. Anything not handled here is refused, so it can read no other file."""

import operator
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from sqlglot import exp

from pipeline.api import suggest
from pipeline.sql.syntax import Syntax, error_at

# The rule of each aggregate. COUNT needs none.
RULES = {
    "MIN": "least",
    "MAX": "greatest",
    "VOTE": "most-frequent",
    "AVG": "mean",
    "MEDIAN": "median",
    "SUM": "sum",
}
PICKED = {"MIN", "MAX", "VOTE"}  # these give the value of one member
AVERAGED = {"AVG", "MEDIAN"}  # these give a value between those of two members
COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}


class Aggregate(NamedTuple):
    function: str
    column: str | None  # None for COUNT(*)


Operand = Aggregate | Decimal | str | None


@dataclass(frozen=True)
class Predicate:
    """A comparison, or `like`, `ilike` or `is null`."""

    kind: Callable[[Any, Any], Any] | str
    left: Operand
    right: Operand = None
    negated: bool = False

    @property
    def is_inequality(self) -> bool:
        return self.kind in (operator.lt, operator.le, operator.gt, operator.ge)


@dataclass(frozen=True)
class Junction:
    needs_all: bool
    parts: Sequence["Condition"]


Condition = Predicate | Junction


def predicates(condition: Condition) -> Iterator[Predicate]:
    if isinstance(condition, Predicate):
        yield condition
    else:
        for part in condition.parts:
            yield from predicates(part)


class Order(NamedTuple):
    by: Aggregate
    descending: bool
    nulls_first: bool


class Statement:
    def __init__(self, syntax: Syntax, tables: Sequence[str], columns: Sequence[str]) -> None:
        select = syntax.select
        self._error, self._columns = syntax.error_at, columns
        self._check_table(select, tables)
        self.aggregates: dict[Aggregate, None] = {}
        self.selected: list[tuple[str, Aggregate]] = []
        for node in select.expressions:
            self._select(node)
        if not self.selected:
            raise error_at(syntax.sql, 0, "select something, such as VOTE(name)")
        having, order = select.args.get("having"), select.args.get("order")
        self.having = self._condition(having.this, False) if having else Junction(True, [])
        self.order = [self._order(node) for node in order.expressions] if order else []
        self.limit = syntax.top
        if limit := select.args.get("limit"):
            count = limit.expression
            is_whole = isinstance(count, exp.Literal) and count.name.isdecimal()
            if syntax.top is not None or not is_whole or limit.args.get("limit_options"):
                raise self._error(limit, "give one whole number, after either TOP or LIMIT")
            self.limit = min(int(count.name[:30]), sys.maxsize)

    @property
    def columns(self) -> list[str]:
        """The columns that the query reads."""
        return sorted({one.column for one in self.aggregates if one.column is not None})

    def _check_table(self, select: exp.Select, tables: Sequence[str]) -> None:
        source = select.args.get("from_")
        names = [re.sub(r"\W", "_", name) for name in (*tables, "data")]
        table = source.this if source else None
        plain = isinstance(table, exp.Table) and [k for k, v in table.args.items() if v] == ["this"]
        given = table.name if plain and table and isinstance(table.this, exp.Identifier) else ""
        if re.sub(r"\W", "_", given).lower() not in [name.lower() for name in names]:
            reason = f"a query reads only the table that it was given. Write FROM {names[0]}"
            raise self._error(source or select, reason)

    def _select(self, node: exp.Expr) -> None:
        if isinstance(node, exp.Star) and not any(node.args.values()):
            self.selected += [(name, Aggregate("VOTE", name)) for name in self._columns]
            self.aggregates |= {aggregate: None for _, aggregate in self.selected}
        else:
            function, column = aggregate = self._aggregate(node.unalias())
            self.selected.append((node.alias or f"{function}({column or '*'})", aggregate))

    def _aggregate(self, node: exp.Expr) -> Aggregate:
        node = node.unnest()
        if isinstance(node, exp.Column):
            for name, aggregate in self.selected:
                if name.lower() == node.name.lower() and not node.table:
                    return aggregate
            name = self._column(node)
            raise self._error(node, f"an entity has many values. Write VOTE({name}), or MIN or MAX")
        function = node.name.upper() if isinstance(node, exp.Anonymous) else node.key.upper()
        if function not in (known := [*RULES, "COUNT"]):
            hint = suggest(function, known) if isinstance(node, exp.Func) else ""
            raise self._error(node, f"an aggregate of one column is needed here. {hint}".strip())
        match [inner for inner in node.iter_expressions() if not isinstance(inner, exp.Identifier)]:
            case [exp.Star()] if function == "COUNT":
                found = Aggregate(function, None)
            case [exp.Column() as column]:
                found = Aggregate(function, self._column(column))
            case _:
                raise self._error(node, f"{function} takes one column")
        self.aggregates[found] = None
        return found

    def _column(self, node: exp.Column) -> str:
        alike = [name for name in self._columns if name.lower() == node.name.lower()]
        if node.name not in alike and len(alike) != 1:
            reason = f"there is no column {node.name!r}. {suggest(node.name, self._columns)}"
            raise self._error(node, reason)
        return node.name if node.name in alike else alike[0]

    def _operand(self, node: exp.Expr) -> Operand:
        match node.unnest():
            case exp.Null():
                return None
            case exp.Literal(is_string=True) as text:
                return text.name
            case exp.Literal() | exp.Neg(this=exp.Literal(is_string=False)) as number:
                try:
                    return Decimal(number.sql())
                except ArithmeticError:
                    raise self._error(node, "this is no number") from None
        return self._aggregate(node)

    def _condition(self, node: exp.Expr, negated: bool) -> Condition:
        """Convert a condition, pushing each NOT down to the predicates."""
        node = node.unnest()
        negated ^= bool(node.args.get("negate"))

        def test(kind: Any, other: exp.Expr) -> Predicate:
            return Predicate(kind, self._operand(node.this), self._operand(other), negated)

        match node:
            case exp.Not():
                return self._condition(node.this, not negated)
            case exp.And() | exp.Or():
                parts = [self._condition(inner, negated) for inner in node.flatten()]
                return Junction(isinstance(node, exp.And) != negated, parts)
            case exp.In(expressions=[_, *_]):
                return Junction(negated, [test(operator.eq, one) for one in node.expressions])
            case exp.Between() if not node.args.get("symmetric"):
                ends = test(operator.ge, node.args["low"]), test(operator.le, node.args["high"])
                return Junction(not negated, ends)
            case exp.Is(expression=exp.Null()):
                return test("is null", node.expression)
            case (
                exp.Like(expression=exp.Literal(is_string=True))
                | exp.ILike(expression=exp.Literal(is_string=True))
            ):
                return test(node.key, node.expression)
        if type(node) not in COMPARISONS:
            raise self._error(node, "a comparison, LIKE, IN, BETWEEN or IS NULL is needed here")
        return test(COMPARISONS[type(node)], node.expression)

    def _order(self, node: exp.Expr) -> Order:
        by = node.this
        numbered = {str(number): one for number, (_, one) in enumerate(self.selected, start=1)}
        aggregate = numbered.get(by.name) if isinstance(by, exp.Literal) else None
        descending, nulls_first = bool(node.args.get("desc")), bool(node.args.get("nulls_first"))
        return Order(aggregate or self._aggregate(by), descending, nulls_first)
