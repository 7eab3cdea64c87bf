"""The graph of the rounds that follow the learner's."""

from functools import cached_property
from typing import Any, Self

from pipeline.clustering.decisions import Decision
from pipeline.graph.calls import Call, Phase
from pipeline.graph.declarations import Graph
from pipeline.protocols.outcomes import Saved


class TaughtGraph(Graph):
    """The rounds of Close and Judge again, on the scores that the learner has adjusted."""

    untaught: Graph

    @classmethod
    def after(cls, untaught: Graph) -> Self:
        given = {
            name: one for name, one in untaught.given.items() if name not in ("close", "judge")
        }
        return cls(
            untaught.plan,
            untaught.run,
            untaught.roles,
            untuned=untaught.untuned,
            untaught=untaught,
            given=given,
            models=untaught.models,
        )

    @cached_property
    def block(self) -> Phase[Saved]:
        return self.untaught.block

    @cached_property
    def compare(self) -> Phase[Saved]:
        return self.untaught.teach

    @cached_property
    def comparator(self) -> Call[Any]:
        return self.untaught.comparator

    @cached_property
    def first_round(self) -> Graph:
        return self.untaught.first_round

    @cached_property
    def decisions(self) -> list[Decision]:
        return self.untaught.decisions
