"""Answers a query: resolves the head of the queue, and emits each entity once its rank is sure."""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from pipeline.api import Table, Work, as_number, plugin_named
from pipeline.protocols.outcomes import Saved
from pipeline.records.names import filled_columns
from pipeline.sql.conditions import combined, passes
from pipeline.sql.reading import Cells, Reader
from pipeline.sql.resolver import Resolver
from pipeline.sql.statement import AVERAGED, PICKED, RULES, Order, Statement

MOST_AT_ONCE = 20_000
Rank = tuple[Any, ...]
Answer = list[str | None]


class _Ranked(NamedTuple):
    ranks: list[Rank]
    least_record: int
    answer: Answer


def is_bounded(statement: Statement) -> bool:
    """Whether no entity can sort before the first of its records, so answers can come early."""
    return any(
        by.function in PICKED | AVERAGED and not nulls_first
        for by, _, nulls_first in statement.order[:1]
    )


@dataclass
class Session:
    """Answers one query from its checkpoints. It needs no lock on the result folder."""

    work: Work
    reader: Reader
    seeds: Saved
    queue: Saved | None  # only if the statement `is_bounded`
    resolver: Resolver
    given: list[Answer] = field(default_factory=list)

    def answers(self) -> Iterator[Answer]:
        for answer in itertools.islice(self._all_answers(), self.reader.statement.limit):
            self.given.append(answer)
            yield answer

    def _all_answers(self) -> Iterator[Answer]:
        def unresolved(parts: Iterator[Table]) -> Iterator[tuple[Any, ...]]:
            rows = (row for part in parts for row in part.iter_rows())
            return (row for row in rows if row[0] not in self.resolver.resolved)

        def is_certain(entity: _Ranked, head: tuple[Any, ...]) -> bool:
            if heads is only_seeds:
                return not entity.ranks
            return entity.ranks[0] < _rank(self.reader.statement.order[0], *head[2:])

        seeds = self.seeds.rows
        only_seeds = unresolved(part.filter("seed") for part in seeds.tables())
        heads = unresolved(self.queue.rows.tables()) if self.queue else only_seeds
        seeds_left = sum(int(part["seed"].sum()) for part in seeds.select("seed").tables())
        taken = non_seeds = 0
        waiting: list[_Ranked] = []
        while seeds_left and (head := next(heads, None)):
            while waiting and is_certain(waiting[0], head):
                yield heapq.heappop(waiting).answer
            # Growing batches are faster, and resolve at most a quarter more than is needed.
            batch = [head, *itertools.islice(heads, min(taken // 4, MOST_AT_ONCE))]
            members = self.resolver.resolve(row[0] for row in batch)
            for entity in _passing(self.work, self.reader, members):
                heapq.heappush(waiting, entity)
            seeds_left -= int(seeds.get("seed", members["record"]).sum())
            taken += len(batch)
            non_seeds += sum(not is_seed for _, is_seed, *_ in batch)
            if non_seeds > seeds_left:  # it is now less work to resolve every seed
                heads = only_seeds
        yield from (entity.answer for entity in sorted(waiting))


def _passing(work: Work, reader: Reader, members: Table) -> Iterator[_Ranked]:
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
            rule.convention = reader.conventions.by_column[str(column)]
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
        yield _Ranked(ranks, cluster, answer)


def _rank(order: Order, text: str | None, number: float | None) -> Rank:
    """Return a sort key. Numbers come before texts, and nulls last unless NULLS FIRST is set."""
    if text is None:
        return (-1 if order.nulls_first else 2,)
    if number is not None:
        return 0, -number if order.descending else number
    return 1, [*(-ord(letter) for letter in text), 1] if order.descending else text
