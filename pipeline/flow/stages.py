"""Cuts a job into stages, which are what every engine runs. Shuffles lie between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from pipeline.flow.rows import Grouped, Mapped, Rows, Side, Table
from pipeline.flow.sink import MemorySink, Sink

Output = tuple[Rows, Sink | MemorySink]


class Inlet(NamedTuple):
    """One side of the grouping with which a later stage starts."""

    stage: int
    number: int
    side: Side
    parts: int


@dataclass
class Stage:
    """Reads or groups each part once, and hands what its maps make of it to sinks and shuffles."""

    number: int
    origin: Rows
    level: int  # how many shuffles between tasks come before it
    outlets: list[tuple[Rows, Sink | MemorySink | Inlet]] = field(default_factory=list)

    @property
    def parts(self) -> int:
        return self.origin.parts

    @property
    def sides(self) -> int:
        return len(self.origin.sides) if isinstance(self.origin, Grouped) else 0

    def run(self, part: int, sides: list[list[Table]]) -> Iterator[tuple[Inlet, Table, list[int]]]:
        """Compute a part from the pieces of each side, and write it to the sinks.

        For each shuffle, yield its rows in order of destination, and where each part's rows start.
        """
        made = {id(self.origin): self.origin.read(part, *map(pl.concat, sides))}
        sides.clear()  # which frees the pieces
        for rows, onward in self.outlets:
            if isinstance(onward, Inlet):
                yield onward, *onward.side.arrange(self._table_of(rows, made), onward.parts)
            else:
                onward.write(part, self._table_of(rows, made))

    def _table_of(self, rows: Rows, made: dict[int, Table]) -> Table:
        if id(rows) not in made:
            assert isinstance(rows, Mapped)
            made[id(rows)] = rows.function(self._table_of(rows.source, made))
            if len(self.outlets) == 1:
                del made[id(rows.source)]
        return made[id(rows)]


def stages_of(outputs: Sequence[Output]) -> list[Stage]:
    """Return the stages of a job, each after those that feed it."""
    stages: dict[int, Stage] = {}
    for rows, sink in outputs:
        _stage_of(rows, stages).outlets.append((rows, sink))
    return list(stages.values())


def _stage_of(rows: Rows, stages: dict[int, Stage]) -> Stage:
    """A closure that called itself would keep all that the job has mapped, in a cycle."""
    while isinstance(rows, Mapped):
        rows = rows.source
    if id(rows) in stages:
        return stages[id(rows)]
    sides = rows.sides if isinstance(rows, Grouped) else []
    feeders = [_stage_of(side.rows, stages) for side in sides]
    # From one part to one part, the rows need not leave their task.
    levels = (one.level + (one.parts > 1 or rows.parts > 1) for one in feeders)
    stage = stages[id(rows)] = Stage(len(stages), rows, max(levels, default=0))
    for number, (feeder, side) in enumerate(zip(feeders, sides, strict=True)):
        feeder.outlets.append((side.rows, Inlet(stage.number, number, side, rows.parts)))
    return stage


def slices(table: Table, starts: list[int]) -> list[Table]:
    """Return the rows for each part, given what `Stage.run` yields."""
    return [table[start:end] for start, end in pairwise(starts)]
