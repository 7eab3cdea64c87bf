"""The phases of `--add` and `--remove`, from the user's files to the new clusters.

An addition runs the ordinary phases on the few clusters that it touches. Patch phases put their
outcomes into the saved result's, and stand in for the ordinary ones in the graph that is published.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pipeline.graph.calls import Call, Inputs, Phase
from pipeline.graph.declarations import Graph, phase
from pipeline.graph.saved import saved_records, with_saved_model
from pipeline.phases.adding import matching, tokens
from pipeline.phases.adding.drift import Drift, drift
from pipeline.phases.adding.files import read_additions, read_removals
from pipeline.phases.adding.follow import follow
from pipeline.phases.adding.locate import locate, unless_removed
from pipeline.phases.adding.renumbering import Located
from pipeline.phases.adding.rows import Amended, align, amend
from pipeline.phases.fit import build
from pipeline.phases.identity.entities import Entities
from pipeline.phases.identity.verdicts import Verdicts, verdicts
from pipeline.phases.matching.judge import Judged
from pipeline.phases.saved.columns import Correspondence, correspond
from pipeline.planning.plan import Plan
from pipeline.protocols.outcomes import CountedTokens, InputTable, Saved
from pipeline.workspace.saved_model import SavedResult


@dataclass(frozen=True, eq=False)
class Amendment:
    """From the saved records and the user's files to the new records."""

    plan: Plan
    saved: SavedResult
    given: dict[str, Phase[Any]] = field(default_factory=dict)

    @cached_property
    def earlier(self) -> Inputs:
        return Inputs({"records": saved_records(self.plan)})

    @phase
    def read(self) -> Call[InputTable]:
        plan, known = self.plan, self.saved.model.additions
        files = (file for source in plan.additions for file in source.files)
        added_before = [plan.digests[file.address] in known for file in files]
        given = plan.additions, plan.settings.for_reading_alone(), added_before
        return Call(read_additions, self.earlier, *given, checks_input=True)

    @phase
    def removals(self) -> Call[Saved]:
        given = self.plan.removals, self.plan.settings.for_reading()
        return Call(read_removals, self.earlier, *given, checks_input=True)

    @phase
    def correspond(self) -> Call[Correspondence]:
        file = ", ".join(source.location.name for source in self.plan.additions)
        same = self.plan.settings.same_columns
        return Call(correspond, self.earlier, self.read, file, same, checks_input=True)

    @phase
    def align(self) -> Call[InputTable]:
        given = self.read, self.correspond, self.plan.settings.ignore_columns
        aligned = Call(align, self.earlier, *given)
        return Call(unless_removed, self.earlier, aligned, self.removals, checks_input=True)

    @phase
    def locate(self) -> Call[Located]:
        return Call(locate, self.earlier, self.align, self.removals, checks_input=True)

    @phase
    def amend(self) -> Call[Amended]:
        return Call(amend, self.earlier, self.align, self.locate)

    @phase
    def tokenize(self) -> Call[Saved]:
        graph = with_saved_model(Graph(self.plan), self.align)
        return Call(tokens.tokenize_new, graph.understood, graph.tokenizer)

    @property
    def only_appends(self) -> bool:
        """Whether no record was removed or replaced. Locate must have run."""
        return not self.locate.outcome().has_gaps


@dataclass(frozen=True, eq=False)
class Addition:
    """From the new records to their clusters, with the saved model."""

    plan: Plan
    rows: Amendment
    earlier: Graph  # the saved result, before the verdicts taught anything
    earlier_entities: Phase[Entities]
    unmatched: Graph  # the new records with the saved model
    given: dict[str, Phase[Any]] = field(default_factory=dict)

    @phase
    def drift(self) -> Call[Drift]:
        work = self.earlier.tokenized.plus(clusters=self.earlier.judge)
        return Call(drift, work, self.earlier.tokenize, *self._new_tokens)

    @phase
    def count(self) -> Call[CountedTokens]:
        given = self.earlier.tokenize, *self._new_tokens
        return Call(tokens.extend_tokens, self.unmatched.records, *given)

    @phase
    def prepare(self) -> Call[Saved]:
        comparator = Call(build, self.plan.plugins["comparator"])
        given = self.earlier.prepare, self.rows.amend, self.rows.locate
        return Call(tokens.extend_prepared, self._counted.tokenized, comparator, *given)

    @phase
    def index(self) -> Call[Saved]:
        graph, blocker = self._counted, self.plan.plugins["blocker"].plugin_class
        if not (self.rows.only_appends and blocker.can_extend("index")):
            return graph.index.call
        work = graph.tokenized.plus(indexed=self.earlier.index)
        return Call(tokens.extend_index, work, graph.blocker, self.rows.amend)

    @phase
    def arrivals(self) -> Call[Saved]:
        return Call(matching.arrivals, self.unmatched.records, self.rows.amend)

    @phase
    def seek(self) -> Call[Saved]:
        work = self.indexed.to_look_up.plus(scope=self.arrivals)
        return Call(matching.seek, work, self.indexed.blocker, self.rows.amend)

    @phase
    def scope(self) -> Call[Saved]:
        given = self.earlier.judge, self.rows.amend, self.rows.locate, self.plan.settings.threshold
        return Call(matching.scope, self.screened, self._screening.comparator, *given)

    @phase
    def surround(self) -> Call[Saved]:
        work = self.screened.plus(scope=self.scope)
        return Call(matching.surround, work, self.earlier.compare, self.rows.locate)

    @phase
    def follow(self) -> Call[Saved]:
        return self.following(None)

    @phase
    def verdicts(self) -> Call[Verdicts]:
        given = self.plan.previous_with_verdicts, self.indexed.edit_judge, None, self.follow
        return Call(verdicts, self.indexed.tokenized, *given, checks_input=True)

    def following(self, scope: Phase[Saved] | None) -> Call[Saved]:
        earlier = self.earlier.tokenized, self.earlier_entities, self.rows.saved.run
        given = self.rows.amend, self.rows.locate, self.indexed.edit_judge
        return Call(follow, self.indexed.tokenized.plus(scope=scope), *earlier, *given)

    @property
    def _new_tokens(self) -> tuple[Phase[Saved], Phase[Amended], Phase[Located]]:
        return self.rows.tokenize, self.rows.amend, self.rows.locate

    @cached_property
    def _counted(self) -> Graph:
        return self.unmatched.having(tokenize=self.count)

    @cached_property
    def indexed(self) -> Graph:
        prepares = self.plan.plugins["comparator"].plugin_class.defines("prepare")
        return self._counted.having(index=self.index, prepare=self.prepare if prepares else None)

    @cached_property
    def _screening(self) -> Graph:
        return replace(self.indexed.having(block=self.seek), scope=self.arrivals)

    @property
    def screened(self) -> Inputs:
        return self.indexed.records.plus(scores=self._screening.compare, scope=self.arrivals)

    def touched(self, previous_round: Graph | None = None) -> Graph:
        """Return a round of matching the scope. In the first, the old pairs keep their scores."""
        is_scored = previous_round is None or not previous_round.rescores
        graph = self.indexed.having(
            block=self.surround, compare=self.surround if is_scored else None
        )
        return replace(graph, scope=self.scope, previous_round=previous_round)

    def patched(self, touched: Graph) -> Graph:
        """Return the graph of all records, given the last round of matching the touched ones."""
        plan, locate = self.plan, self.rows.locate
        work = touched.records.plus(scores=touched.compare, clusters=touched.judge)
        given = self.earlier.compare, self._screening.compare, self.scope, locate
        scores: Phase[Saved] = Phase("Patch", Call(matching.patch_scores, work, *given), plan)
        call = Call(matching.patch_clusters, work, self.earlier.judge, self.scope, locate)
        clusters: Phase[Judged] = Phase("Patch", call, plan)
        graph = self.indexed.having(
            block=scores, compare=scores, close=touched.close, judge=clusters
        )
        return graph.having(verdicts=self.verdicts if graph.has_verdicts else None)
