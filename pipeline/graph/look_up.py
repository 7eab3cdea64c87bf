"""The phases of Match, against a saved result or against a file."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pipeline.api import Blocker, Comparator
from pipeline.errors import Mistake
from pipeline.graph.calls import Call, Inputs, Phase
from pipeline.graph.declarations import Graph, phase
from pipeline.graph.saved import restored
from pipeline.phases.adding.rows import Amended
from pipeline.phases.matching.read import read
from pipeline.phases.saved import match
from pipeline.phases.saved.columns import Correspondence, correspond
from pipeline.phases.saved.look_up import Finder, finder
from pipeline.planning.plan import Plan
from pipeline.protocols.outcomes import Saved


def check_can_look_up(plan: Plan) -> None:
    blocker, comparator = plan.plugins["blocker"], plan.plugins["comparator"]
    assert issubclass(blocker.plugin_class, Blocker)
    assert issubclass(comparator.plugin_class, Comparator)
    unable = [*plan.correctors]
    unable += [] if blocker.plugin_class.can_look_up() else [blocker]
    unable += [] if comparator.plugin_class.can_look_up() else [comparator]
    if unable:
        raise Mistake(
            f"The {unable[0].kind} {unable[0].name!r} works on a whole table, and cannot look up "
            "one record.\nChoose another, or link the two tables with Link --clean-sources."
        )


def finder_of(graph: Graph) -> Call[Finder]:
    """Return the call that gives the finder of a graph's records, with its first round's model."""
    check_can_look_up(graph.plan)
    first = (graph.untaught or graph).first_round
    plugins = first.tokenizer, first.blocker, first.comparator
    return Call(finder, first.to_look_up, first.tokens, *plugins)


@dataclass(frozen=True, eq=False)
class MatchGraph:
    plan: Plan  # of the list
    run: str
    against: Plan  # of the reference
    given: dict[str, Phase[Any]] = field(default_factory=dict)

    @cached_property
    def listed(self) -> Graph:
        return self._of_files(self.plan)

    @cached_property
    def reference(self) -> Graph:
        if self.against.saved:
            return restored(Graph(self.against, self.run))
        return self._of_files(self.against)

    def _of_files(self, plan: Plan) -> Graph:
        given = plan.sources, plan.settings.for_reading_alone(), None, True  # Ids may repeat.
        call = Call(read, Inputs({}), *given, checks_input=True)
        return Graph(plan, self.run).having(read=Phase("Read", call, plan))

    @phase
    def correspond(self) -> Call[Correspondence]:
        file = ", ".join(source.location.name for source in self.plan.sources)
        settings = self.plan.settings
        same = settings.same_columns | dict.fromkeys(settings.ignore_columns)
        given = self.listed.read, file, same
        return Call(correspond, self.reference.records, *given, checks_input=True)

    @phase
    def find(self) -> Call[Saved]:
        if self.against.saved:
            given = finder_of(self.reference), self.correspond
            return Call(match.find_in_result, self.listed.records, *given)
        both = Graph(self.against, self.run).having(read=self.stack)
        return Call(match.find_in_file, both.tokenized, finder_of(both), self.stack)

    @phase
    def stack(self) -> Call[Amended]:
        """A file has no model yet. It is fitted to both tables, as for linking two sources."""
        given = self.listed.read, self.correspond, self.plan.settings.ignore_columns
        return Call(match.stack, self.reference.records, *given)

    @phase
    def arrange(self) -> Call[match.Matches]:
        entities = self.reference.entities if self.against.saved else None
        given = self.reference.read, entities, self.find, self.plan.settings.threshold
        return Call(match.side_by_side, self.listed.records, *given)
