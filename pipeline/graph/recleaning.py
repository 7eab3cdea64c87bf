"""Cleans only the clusters that differ from a saved result's, after new rows or new answers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pipeline.graph.calls import Call, Phase
from pipeline.graph.declarations import Graph, phase
from pipeline.graph.saved import last_cleaning
from pipeline.phases.adding.renumbering import Located
from pipeline.phases.adding.rows import Amended
from pipeline.phases.cleaning import patching
from pipeline.phases.cleaning.gather import gather
from pipeline.phases.cleaning.golden import Golden
from pipeline.phases.fit import build
from pipeline.planning.plan import Plan
from pipeline.protocols.outcomes import Saved


@dataclass(frozen=True, eq=False)
class Recleaning:
    """Patches the outcomes of the `earlier` graph, so that they are those of the `current` one."""

    plan: Plan
    earlier: Graph
    current: Graph
    # After an addition: all the records, and those that have gone.
    amended: Phase[Amended] | None = None
    located: Phase[Located] | None = None
    given: dict[str, Phase[Any]] = field(default_factory=dict)

    @phase
    def select(self) -> Call[Saved]:
        given = self.current.entities, self.current.rate, self.earlier.rate, self.amended
        mender = Call(build, self.plan.plugins["mender"])
        return Call(patching.select, self.current.records, mender, *given)

    @phase
    def gather(self) -> Call[Saved]:
        given = self.current.links, self.current.rate, self.select
        return Call(gather, self.current.records.plus(scope=self.current.scope), *given)

    @phase
    def mend(self) -> Call[Saved]:
        given = self.earlier.mend, self._changed.mend, self.located
        return Call(patching.patch_corrections, self._changed.gathered, *given)

    @phase
    def golden(self) -> Call[Golden]:
        given = self.earlier.golden, self._changed.golden, self.select, self.current.rate
        return Call(patching.patch_golden, self._changed.gathered, *given, self.located)

    @phase
    def conflicts(self) -> Call[Saved]:
        given = self.earlier.conflicts, self._changed.conflicts, self.select, self.current.rate
        return Call(patching.patch_by_cluster, self._changed.gathered, *given, self.located)

    @cached_property
    def _changed(self) -> Graph:
        return self.current.having(gather=self.gather)


def recleaned(graph: Graph) -> Graph:
    """Make the graph's checkpoints of cleaning from the last Wash's, if only verdicts differ."""
    if graph.gather.checkpoint.is_whole() or not (earlier := last_cleaning(graph)):
        return graph
    # Naming the tally keeps its checkpoint for the next answers.
    graph = graph.having(tally=earlier.given.get("tally"))
    if earlier.conflicts.checkpoint == graph.conflicts.checkpoint:  # The run is a repeat.
        return graph.having(mend=earlier.mend, golden=earlier.golden, conflicts=earlier.conflicts)
    patched = Recleaning(graph.plan, earlier, graph)
    return graph.having(
        mend=patched.mend.in_place_of(graph.mend),
        golden=patched.golden.in_place_of(graph.golden),
        conflicts=patched.conflicts.in_place_of(graph.conflicts),
    )
