"""The loop that resolves only the head of the queue, and lets each entity go once it is certain."""

import heapq
import itertools
from collections.abc import Iterator
from typing import Any

import polars as pl

from pipeline.flow.rows import Table
from pipeline.flow.work import Work
from pipeline.phases.names import filled_columns
from pipeline.protocols.values import as_number
from pipeline.registry import plugin_named
from pipeline.sql.conditions import combined, passes
from pipeline.sql.resolver import Resolver
from pipeline.sql.statement import BETWEEN, PICKED, RULES, Aggregate, Order, Statement

MOST_AT_ONCE = 20_000
Rank = tuple[Any, ...]
Answer = list[str | None]


def is_bounded(statement: Statement) -> bool:
    """Whether no entity can stand earlier in the order than the first of its records does."""
    return any(
        by.function in PICKED | BETWEEN and not nulls_first
        for by, _, nulls_first in statement.order[:1]
    )


def answers(work: Work, statement: Statement, resolver: Resolver) -> Iterator[Answer]:
    return itertools.islice(_all_answers(work, statement, resolver), statement.limit)


def _all_answers(work: Work, statement: Statement, resolver: Resolver) -> Iterator[Answer]:
    seeds, bounded = work.rows("seeds"), is_bounded(statement)
    only_seeds = (row for part in seeds.tables() for row in part.filter("seed").iter_rows())
    heads = (
        (row for part in work.rows("queue").tables() for row in part.iter_rows())
        if bounded
        else only_seeds
    )
    unresolved = (row for row in heads if row[0] not in resolver.resolved)
    seeds_left, taken, detours = seeds.total(seeds=pl.col("seed"))["seeds"], 0, 0
    waiting: list[tuple[list[Rank], int, Answer]] = []

    while seeds_left and (head := next(unresolved, None)):
        while waiting and (
            not statement.order
            or (bounded and waiting[0][0][0] < _rank(statement.order[0], *head[2:]))
        ):
            yield heapq.heappop(waiting)[-1]
        # Ever more are resolved at once, which is quicker, but at most a quarter too many.
        batch = [head, *itertools.islice(unresolved, min(taken // 4, MOST_AT_ONCE))]
        members = resolver.resolve(row[0] for row in batch)
        for entity in _passing(work, statement, members):
            heapq.heappush(waiting, entity)
        seeds_left -= int(seeds.get("seed", members["record"]).sum())
        taken, detours = taken + len(batch), detours + sum(not row[1] for row in batch)
        if bounded and detours > seeds_left:  # it is now less work to resolve every seed
            unresolved, bounded = (
                (row for row in only_seeds if row[0] not in resolver.resolved),
                False,
            )
    yield from (answer for *_, answer in sorted(waiting))


def _passing(
    work: Work, statement: Statement, members: Table
) -> Iterator[tuple[list[Rank], int, Answer]]:
    """The place in the order and the selected values of each entity that meets the condition."""
    records = work.records.find(members["record"])
    cells = filled_columns(records, work.header)
    members = members.with_columns(records["source"], records["cells"])
    entities = members.select("cluster").unique(maintain_order=True)
    names = {aggregate: str(number) for number, aggregate in enumerate(statement.aggregates)}
    for aggregate, name in names.items():
        values = _aggregated(
            aggregate,
            members.with_columns(
                value=cells.get(str(aggregate.column)) if aggregate.column else "source"
            ),
        )
        entities = entities.join(
            values.select("cluster", pl.col("value").alias(name)), "cluster", how="left"
        )
    entities = entities.filter(
        combined(statement.having, lambda test: passes(test, lambda one: pl.col(names[one])))
    )

    ranks = [
        [
            _rank(order, *row)
            for row in entities.select(
                names[order.by], number=as_number(pl.col(names[order.by]))
            ).rows()
        ]
        for order in statement.order
    ]
    selected = (entities[names[aggregate]] for _, aggregate in statement.selected)
    for row, (cluster, *answer) in enumerate(zip(entities["cluster"], *selected, strict=True)):
        yield [column[row] for column in ranks], cluster, answer


def _aggregated(aggregate: Aggregate, members: Table) -> Table:
    if aggregate.function == "COUNT":
        return members.group_by("cluster").agg(pl.count("value").cast(pl.String))
    merged: Table = plugin_named("rule", RULES[aggregate.function]).merge(members)
    return merged


def _rank(order: Order, text: str | None, number: float | None) -> Rank:
    """Numbers, then texts, then nulls, whichever the direction."""
    if text is None:
        return (-1 if order.nulls_first else 2,)
    if number is not None:
        return 0, -number if order.descending else number
    return 1, [*(-ord(letter) for letter in text), 1] if order.descending else text
