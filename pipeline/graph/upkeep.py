"""From the clusters after an addition to their entities, links and cleaned records."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from pipeline.graph.addition import Addition
from pipeline.graph.calls import Call, KeptPhase, Phase
from pipeline.graph.declarations import Graph, Revision, phase
from pipeline.graph.recleaning import Recleaning
from pipeline.phases.adding import asking, reach
from pipeline.phases.cleaning.clean import extend_tally
from pipeline.phases.cleaning.gather import Rated
from pipeline.phases.fit import build
from pipeline.phases.identity.changes import Changes
from pipeline.phases.identity.entities import Entities, inherited
from pipeline.phases.identity.links import Links, order_of_links
from pipeline.phases.learning.estimate import Estimate
from pipeline.phases.reporting.weigh import Weights, same_weights
from pipeline.planning.plan import Plan
from pipeline.protocols.outcomes import Saved


@dataclass(frozen=True, eq=False)
class Upkeep:
    """Gives the records in scope their entities, and cleans the clusters that have changed."""

    plan: Plan
    addition: Addition
    earlier: Graph
    clustered: Graph
    given: dict[str, Phase[Any]] = field(default_factory=dict)

    @phase
    def follow(self) -> Call[Saved]:
        return self.addition.following(self.clustered.scope)

    @phase
    def entities(self) -> Call[Entities]:
        given = self.addition.rows.saved.run, self.follow, self.plan.input_key
        work = self.clustered.tokenized.plus(clusters=self.clustered.final_clusters)
        return Call(inherited, work, *given)

    @phase
    def weigh(self) -> Call[Weights]:
        return Call(same_weights, self.clustered.records, self.earlier.weigh)

    @cached_property
    def identified(self) -> Graph:
        return self.clustered.having(entities=self.entities)

    def cleaning(self) -> dict[str, Phase[Any] | None]:
        """Return the phases of cleaning, whose outcomes are about all the records."""
        rows, tally = self.addition.rows, tally_after(self.addition, self.earlier)
        graph = self.identified.having(tally=tally)
        new = Recleaning(self.plan, self.earlier, graph, rows.amend, rows.locate)
        cleaned = {"mend": new.mend, "golden": new.golden, "conflicts": new.conflicts}
        return {**cleaned, "tally": tally, "weigh": self.weigh}


@dataclass(frozen=True, eq=False)
class Reach:
    """The records whose entities an addition can change, known before its rounds of matching."""

    plan: Plan
    addition: Addition
    earlier: Graph
    given: dict[str, Phase[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, addition: Addition, earlier: Graph) -> Self | None:
        """Return None if all the records must be kept up.

        Verdicts and constraints may carry a change to any cluster, and checkpoints that were made
        again may differ from the published tables.
        """
        rows, graph = addition.rows, addition.indexed
        is_kept = isinstance(earlier.entities, KeptPhase)
        has_order = order_of_links(rows.amend.outcome()) is not None
        stays_near = rows.only_appends and not (graph.has_verdicts or graph.rules)
        if is_kept and has_order and stays_near:
            return cls(addition.plan, addition, earlier)
        return None

    @phase
    def reach(self) -> Call[Saved]:
        work = self.addition.screened.plus(clusters=self.earlier.judge, scope=self.addition.scope)
        return Call(reach.reach, work, self.earlier.entities)

    @phase
    def follow(self) -> Call[Saved]:
        return self.addition.following(self.reach)


@dataclass(frozen=True, eq=False)
class UpkeepInReach:
    """An upkeep of only the records in reach, whose rows are then put among the earlier ones."""

    plan: Plan
    addition: Addition
    earlier: Graph
    clustered: Graph
    reach: Phase[Saved]
    given: dict[str, Phase[Any]] = field(default_factory=dict)

    @phase
    def changes(self) -> Call[Changes]:
        excerpt = self._excerpt
        return Call(reach.changes_within, excerpt.finished, excerpt.entities, self.earlier.links)

    @phase
    def entities(self) -> Call[Entities]:
        given = self.earlier.entities, self._excerpt.entities, self.reach
        return Call(reach.patch_entities, self.earlier.records, *given)

    @phase
    def links(self) -> Call[Links]:
        excerpt = self._excerpt
        return Call(reach.patch_links, excerpt.finished, self.earlier.links, excerpt.links)

    @phase
    def rate(self) -> Call[Rated]:
        given = self.earlier.rate, self._excerpt.rate, self._excerpt.entities
        return Call(reach.patch_rates, self._excerpt.finished, *given)

    @phase
    def clean(self) -> Call[Saved]:
        excerpt = self._excerpt.having(**self._cleaning)
        return Call(reach.patch_cleaned, excerpt.finished, self.earlier.clean, excerpt.clean)

    @phase
    def nearby(self) -> Call[Saved]:
        return Call(asking.nearby, replace(self.clustered, scope=self.reach).finished, self.reach)

    @phase
    def questions(self) -> Call[Saved]:
        given = self.earlier.questions, self._excerpt.questions
        return Call(asking.patch_questions, self.clustered.records, *given, self.reach)

    @phase
    def estimate(self) -> Call[Estimate]:
        given = self.earlier.estimate, self._excerpt.estimate
        work = self.clustered.finished
        return Call(asking.patch_estimate, work, *given, self.reach, self.plan.settings.threshold)

    @cached_property
    def _upkeep(self) -> Upkeep:
        in_reach = replace(self.clustered.having(compare=self.nearby), scope=self.reach)
        return Upkeep(self.plan, self.addition, self.earlier, in_reach)

    @property
    def _excerpt(self) -> Graph:
        return self._upkeep.identified

    @cached_property
    def _cleaning(self) -> dict[str, Phase[Any] | None]:
        return self._upkeep.cleaning()

    def graph(self, cleans: bool) -> Graph:
        graph = self.clustered.having(
            entities=self.entities, changes=self.changes, links=self.links
        )
        if cleans:
            graph = graph.having(rate=self.rate, clean=self.clean, **self._cleaning)
            graph = graph.having(questions=self.questions, estimate=self.estimate)
        return replace(graph, revision=Revision(self.earlier, self.reach, self._excerpt.entities))


def tally_after(addition: Addition, earlier: Graph) -> Phase[Saved] | None:
    """Return what the mender prepares for all the records, if it prepares anything."""
    graph, mender = addition.indexed, addition.plan.plugins["mender"]
    if not mender.plugin_class.defines("prepare"):
        return None
    can_extend = mender.plugin_class.can_extend("prepare") and addition.rows.only_appends
    if not (can_extend and "tally" in earlier.given):
        return graph.tally
    work = graph.tokenized.plus(prepared=earlier.tally)
    call = Call(extend_tally, work, Call(build, mender), addition.arrivals)
    return Phase("Tally", call, addition.plan)


def kept_up(
    addition: Addition, earlier: Graph, clustered: Graph, near: Reach | None, cleans: bool
) -> Graph:
    """Return the graph to publish."""
    if near:
        return UpkeepInReach(addition.plan, addition, earlier, clustered, near.reach).graph(cleans)
    upkeep = Upkeep(addition.plan, addition, earlier, clustered)
    return upkeep.identified.having(**upkeep.cleaning()) if cleans else upkeep.identified
