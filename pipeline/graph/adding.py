"""The phases of `--add` and `--remove`, and the choice between those and a whole run.

An addition runs the ordinary phases on the few clusters that it touches. Patch phases put their
outcomes into the saved result's, and stand in for the ordinary ones in the graph that is published.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pipeline.api import Blocker
from pipeline.graph.calls import Call, Inputs, Phase
from pipeline.graph.control import Replan, Steps, matched, taught
from pipeline.graph.declarations import PHASE_NAMES, Graph, phase
from pipeline.graph.recleaning import Recleaning
from pipeline.graph.saved import has_saved_models, reopened, saved_records, with_saved_model
from pipeline.phases.adding import matching, tokens
from pipeline.phases.adding.drift import Drift, drift
from pipeline.phases.adding.files import read_additions, read_removals
from pipeline.phases.adding.follow import follow
from pipeline.phases.adding.rows import Amended, align, amend, locate, unless_removed
from pipeline.phases.fit import build
from pipeline.phases.identity.entities import Entities, inherited
from pipeline.phases.identity.verdicts import Verdicts, verdicts
from pipeline.phases.matching.judge import Judged
from pipeline.phases.reporting.weigh import Weights, same_weights
from pipeline.phases.saved.columns import Correspondence, correspond
from pipeline.phases.saved.restore import sort
from pipeline.planning.plan import Plan
from pipeline.protocols.outcomes import CountedTokens, InputTable, Saved
from pipeline.workspace.saved_model import SavedResult

MOST_CHANGED = 0.25  # The model is fitted again once this share of its records has come or gone.
PHASE_NAMES.update(["Restore", "Recall", "Sort", "Patch"])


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
    def locate(self) -> Call[Saved]:
        return Call(locate, self.earlier, self.align, self.removals, checks_input=True)

    @phase
    def amend(self) -> Call[Amended]:
        return Call(amend, self.earlier, self.align, self.locate)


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
    def tokenize(self) -> Call[Saved]:
        work = self.unmatched.understood
        return Call(tokens.tokenize_new, work, self.unmatched.tokenizer, self.rows.amend)

    @phase
    def drift(self) -> Call[Drift]:
        work = self.earlier.tokenized.plus(clusters=self.earlier.judge)
        return Call(drift, work, self.earlier.tokenize, self.tokenize)

    @phase
    def count(self) -> Call[CountedTokens]:
        given = self.earlier.tokenize, self.tokenize, self.rows.locate
        return Call(tokens.extend_tokens, self.unmatched.records, *given)

    @phase
    def prepare(self) -> Call[Saved]:
        comparator = Call(build, self.plan.plugins["comparator"])
        given = self.earlier.prepare, self.rows.amend, self.rows.locate
        return Call(tokens.extend_prepared, self._counted.tokenized, comparator, *given)

    @phase
    def index(self) -> Call[Saved]:
        work = self._counted.tokenized.plus(indexed=self.earlier.index)
        return Call(
            tokens.extend_index, work, self._counted.blocker, self.rows.amend, self.rows.locate
        )

    @phase
    def seek(self) -> Call[Saved]:
        return Call(matching.seek, self.indexed.to_look_up, self.indexed.blocker, self.rows.amend)

    @phase
    def scope(self) -> Call[Saved]:
        screening = self.indexed.having(block=self.seek)
        work = screening.records.plus(scores=screening.compare)
        given = self.earlier.judge, self.rows.amend, self.rows.locate, self.plan.settings.threshold
        return Call(matching.scope, work, screening.comparator, *given)

    @phase
    def block(self) -> Call[Saved]:
        given = self.seek, self.earlier.compare, self.scope, self.rows.locate
        return Call(matching.reblock, self.indexed.tokenized, *given)

    @phase
    def follow(self) -> Call[Saved]:
        earlier = self.earlier.tokenized, self.earlier_entities, self.rows.saved.run
        given = self.rows.amend, self.rows.locate, self.indexed.edit_judge
        return Call(follow, self.indexed.tokenized, *earlier, *given)

    @phase
    def verdicts(self) -> Call[Verdicts]:
        given = self.plan.previous_with_verdicts, self.indexed.edit_judge, None, self.follow
        return Call(verdicts, self.indexed.tokenized, *given, checks_input=True)

    @cached_property
    def _counted(self) -> Graph:
        return self.unmatched.having(tokenize=self.count)

    @cached_property
    def indexed(self) -> Graph:
        prepares = self.plan.plugins["comparator"].plugin_class.defines("prepare")
        return self._counted.having(index=self.index, prepare=self.prepare if prepares else None)

    def patched(self, touched: Graph) -> Graph:
        """Return the graph of all records, given the last round of matching the touched ones."""
        plan, locate = self.plan, self.rows.locate
        work = touched.records.plus(scores=touched.compare, clusters=touched.judge)
        given = self.earlier.compare, self.rows.amend, self.scope, locate
        scores: Phase[Saved] = Phase("Patch", Call(matching.patch_scores, work, *given), plan)
        call = Call(matching.patch_clusters, work, self.earlier.judge, self.scope, locate)
        clusters: Phase[Judged] = Phase("Patch", call, plan)
        graph = self.indexed.having(
            block=scores, compare=scores, close=touched.close, judge=clusters
        )
        return graph.having(verdicts=self.verdicts if graph.has_verdicts else None)


@dataclass(frozen=True, eq=False)
class Upkeep:
    """From the clusters after an addition to their entities and cleaned records."""

    plan: Plan
    addition: Addition
    earlier: Graph
    clustered: Graph
    given: dict[str, Phase[Any]] = field(default_factory=dict)

    @phase
    def entities(self) -> Call[Entities]:
        given = self.addition.rows.saved.run, self.addition.follow, self.plan.input_key
        return Call(inherited, self.clustered.finished, *given)

    @phase
    def weigh(self) -> Call[Weights]:
        return Call(same_weights, self.clustered.records, self.earlier.weigh)

    def graph(self, cleans: bool) -> Graph:
        graph = self.clustered.having(entities=self.entities)
        if not cleans:
            return graph
        rows = self.addition.rows
        new = Recleaning(self.plan, self.earlier, graph, rows.amend, rows.locate)
        return graph.having(
            mend=new.mend, golden=new.golden, conflicts=new.conflicts, weigh=self.weigh
        )


def resolved(graph: Graph, replan: Replan, cleans: bool) -> Steps[Graph]:
    """Do the matching of a run, on files or on a saved result, and return the graph to publish."""
    plan, saved = graph.plan, graph.plan.saved
    if saved is None:
        return (yield from matched(graph, replan))
    if not plan.additions and not plan.removals:
        if plan.recipe == saved.model.recipe and not plan.workbook:
            return (yield from reopened(graph))
        records = saved_records(plan)
        if saved.model.changed_since:
            records = _sorted(records)
        return (yield from matched(graph.having(read=records), replan))

    rows = Amendment(plan, saved)
    yield [rows.removals]  # apart, so that nothing else runs after a mistake in it
    yield [rows.amend]
    reason = _reason_to_refit(rows)
    if reason is None:
        updated = yield from _updated(graph, rows, cleans)
        if isinstance(updated, Graph):
            return updated
        reason = updated
    note = f"The model was fitted again and all records were matched afresh, since {reason}."
    return (yield from matched(graph.having(read=_sorted(rows.amend, note)), replan))


def _updated(graph: Graph, rows: Amendment, cleans: bool) -> Steps[Any]:
    """Return the graph after an addition, or the reason why the saved model cannot serve it."""
    earlier = yield from reopened(graph)
    unmatched = with_saved_model(graph, rows.amend)
    addition = Addition(graph.plan, rows, earlier.untaught or earlier, earlier.entities, unmatched)
    yield [addition.drift]
    if reason := addition.drift.outcome().reason:
        return reason
    touched = replace(addition.indexed.having(block=addition.block), scope=addition.scope)
    while True:
        if not has_saved_models(touched):
            return "the saved model has seen no duplicates like those of the new rows"
        yield [touched.judge]
        if touched.judge.outcome().next_threshold is None:
            break
        touched = touched.next_round
    patched = addition.patched(touched)
    yield [patched.judge, *([patched.verdicts] if patched.has_verdicts else [])]
    clustered = yield from taught(patched)
    return Upkeep(graph.plan, addition, earlier, clustered).graph(cleans)


def _reason_to_refit(rows: Amendment) -> str | None:
    plan, model, table = rows.plan, rows.saved.model, rows.amend.outcome()
    blocker = plan.plugins["blocker"]
    assert issubclass(blocker.plugin_class, Blocker)
    if plan.recipe != model.recipe:
        return "the settings or the release are not those of the saved model"
    if plan.workbook:
        return "verdicts came with the rows"
    if plan.correctors or not blocker.plugin_class.can_look_up():
        plugin = next(iter(plan.correctors), blocker)
        return f"the {plugin.kind} {plugin.name!r} needs the whole table"
    if list(table.header) != list(model.table["header"]):
        return "the new rows have more columns"
    if model.changed_since + table.changed > MOST_CHANGED * model.fitted_size:
        return f"over {MOST_CHANGED:.0%} of the records have come or gone since it was fitted"
    return None


def _sorted(records: Phase[InputTable], note: str | None = None) -> Phase[InputTable]:
    return Phase("Sort", Call(sort, Inputs({"records": records}), note), records.plan)
