"""The loop that resolves only the head of the queue, and lets each entity go once it is certain."""

import heapq
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from pipeline.api import Stored, Table, Work, as_number, plugin_named
from pipeline.records.names import filled_columns
from pipeline.sql.conditions import combined, passes
from pipeline.sql.reading import Cells, Reader
from pipeline.sql.resolver import Resolver
from pipeline.sql.statement import BETWEEN, PICKED, RULES, Order, Statement

MOST_AT_ONCE = 20_000
Rank = tuple[Any, ...]
Answer = list[str | None]


class Entity(NamedTuple):
    ranks: list[Rank]
    least_record: int
    answer: Answer


def is_bounded(statement: Statement) -> bool:
    """Whether no entity can stand earlier in the order than the first of its records does."""
    return any(
        by.function in PICKED | BETWEEN and not nulls_first
        for by, _, nulls_first in statement.order[:1]
    )


def answers(
    work: Work, reader: Reader, seeds: Stored, queue: Stored | None, resolver: Resolver
) -> Iterator[Answer]:
    """Yield the rows of the answer. There is a `queue` if the statement `is_bounded`."""
    found = _all_answers(work, reader, seeds, queue, resolver)
    return itertools.islice(found, reader.statement.limit)


def _all_answers(
    work: Work, reader: Reader, seeds: Stored, queue: Stored | None, resolver: Resolver
) -> Iterator[Answer]:
    statement = reader.statement

    def unresolved(parts: Iterator[Table]) -> Iterator[tuple[Any, ...]]:
        rows = (row for part in parts for row in part.iter_rows())
        return (row for row in rows if row[0] not in resolver.resolved)

    def is_certain(entity: Entity, head: tuple[Any, ...]) -> bool:
        return (
            entity.ranks[0] < _rank(statement.order[0], *head[2:]) if bounded else not entity.ranks
        )

    bounded = queue is not None
    only_seeds = unresolved(part.filter("seed") for part in seeds.tables())
    heads = unresolved(queue.tables()) if queue else only_seeds
    seeds_left, taken, detours = seeds.total(seeds=pl.col("seed"))["seeds"], 0, 0
    waiting: list[Entity] = []

    while seeds_left and (head := next(heads, None)):
        while waiting and is_certain(waiting[0], head):
            yield heapq.heappop(waiting).answer
        # Ever more are resolved at once, which is quicker, but at most a quarter too many.
        batch = [head, *itertools.islice(heads, min(taken // 4, MOST_AT_ONCE))]
        members = resolver.resolve(row[0] for row in batch)
        for entity in _passing(work, reader, members):
            heapq.heappush(waiting, entity)
        seeds_left -= int(seeds.get("seed", members["record"]).sum())
        taken, detours = taken + len(batch), detours + sum(not is_seed for _, is_seed, *_ in batch)
        if detours > seeds_left:  # it is now less work to resolve every seed
            heads, bounded = only_seeds, False
    yield from (entity.answer for entity in sorted(waiting))


def _passing(work: Work, reader: Reader, members: Table) -> Iterator[Entity]:
    statement, records = reader.statement, work.records.find(members["record"])
    filled = filled_columns(records, {name: work.header[name] for name in statement.columns})
    cells = {name: reader.without_filler(name, filled[name]) for name in filled}
    members = members.with_columns(records["source"], records["cells"])
    clusters = members["cluster"].unique(maintain_order=True)

    def aggregated(function: str, column: str | None) -> Cells:
        values = members.with_columns(value=cells[column] if column else "source")
        if function == "COUNT":
            merged = values.group_by("cluster").agg(pl.count("value").cast(pl.String))
        else:
            rule = plugin_named("rule", RULES[function])
            rule.convention = reader.conventions[str(column)]
            merged = rule.merge(values)
        found = clusters.to_frame().join(merged, "cluster", how="left", maintain_order="left")
        written = found["value"]
        return Cells(written, rule.convention.plain(written) if function in PICKED else written)

    values = {aggregate: aggregated(*aggregate) for aggregate in statement.aggregates}
    condition = combined(statement.having, lambda test: passes(test, values.__getitem__, reader))
    passing = clusters.to_frame().with_row_index().filter(condition)
    texts = {by: values[by].plain for by, *_ in statement.order}
    numbers = {by: pl.select(as_number(pl.lit(texts[by]))).to_series() for by in texts}
    for row, cluster in passing.rows():
        ranks = [_rank(one, texts[one.by][row], numbers[one.by][row]) for one in statement.order]
        answer = [values[aggregate].written[row] for _, aggregate in statement.selected]
        yield Entity(ranks, cluster, answer)


def _rank(order: Order, text: str | None, number: float | None) -> Rank:
    """Numbers, then texts, then nulls, whichever the direction."""
    if text is None:
        return (-1 if order.nulls_first else 2,)
    if number is not None:
        return 0, -number if order.descending else number
    return 1, [*(-ord(letter) for letter in text), 1] if order.descending else text
