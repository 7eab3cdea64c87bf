"""Cleans only the clusters that differ from a saved result's, after new rows or new answers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pipeline.graph.calls import Call, Phase
from pipeline.graph.control import Steps
from pipeline.graph.declarations import Graph, phase
from pipeline.graph.saved import last_cleaning
from pipeline.phases.cleaning import patching
from pipeline.phases.cleaning.gather import gather
from pipeline.phases.cleaning.golden import Golden
from pipeline.planning.plan import Plan
from pipeline.protocols.outcomes import Saved


@dataclass(frozen=True, eq=False)
class Recleaning:
    """Patches the outcomes of the `earlier` graph, so that they are those of the `current` one."""

    plan: Plan
    earlier: Graph
    current: Graph
    # After an addition: the records of the clusters that it has changed, and those that have gone.
    regrouped: Phase[Saved] | None = None
    located: Phase[Saved] | None = None
    given: dict[str, Phase[Any]] = field(default_factory=dict)

    @phase
    def select(self) -> Call[Saved]:
        given = self.current.entities, self.current.rate, self.earlier.golden, self.regrouped
        return Call(patching.select, self.current.records, *given)

    @phase
    def gather(self) -> Call[Saved]:
        return Call(
            gather, self.current.records, self.current.links, self.current.rate, self.select
        )

    @phase
    def mend(self) -> Call[Saved]:
        given = self.earlier.mend, self._changed.mend, self.located
        return Call(patching.patch_corrections, self._changed.gathered, *given)

    @phase
    def golden(self) -> Call[Golden]:
        given = self.earlier.golden, self._changed.golden, self.select, self.current.rate
        return Call(patching.patch_golden, self._changed.gathered, *given)

    @phase
    def conflicts(self) -> Call[Saved]:
        given = self.earlier.conflicts, self._changed.conflicts, self.select, self.current.rate
        return Call(patching.patch_by_entity, self._changed.gathered, *given)

    @cached_property
    def _changed(self) -> Graph:
        return self.current.having(gather=self.gather)


def recleaned(graph: Graph) -> Steps[Graph]:
    """Make the graph's checkpoints of cleaning from the last Wash's, if only verdicts differ."""
    if not graph.conflicts.checkpoint.is_whole() and (earlier := last_cleaning(graph)):
        patched = Recleaning(graph.plan, earlier, graph)
        yield [
            patched.mend.in_place_of(graph.mend),
            patched.golden.in_place_of(graph.golden),
            patched.conflicts.in_place_of(graph.conflicts),
        ]
    return graph
