"""Chooses between a whole run, an addition and a saved result as it is, and does the matching."""

from typing import Any

from pipeline.api import Blocker
from pipeline.graph.addition import Addition, Amendment
from pipeline.graph.calls import Call, Inputs, Phase
from pipeline.graph.control import Replan, Steps, matched, taught
from pipeline.graph.declarations import PHASE_NAMES, Graph
from pipeline.graph.saved import has_saved_models, reopened, saved_records, with_saved_model
from pipeline.graph.upkeep import Reach, kept_up, tally_after
from pipeline.phases.saved.restore import sort
from pipeline.protocols.outcomes import InputTable

MOST_CHANGED = 0.25  # The model is fitted again once this share of its records has come or gone.
PHASE_NAMES.update(["Restore", "Recall", "Sort", "Patch"])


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
    yield [rows.align]
    reason = _reason_to_refit(rows)
    # Ids to remove may still prove a mistake. Otherwise the rows' tokens need not wait.
    yield [rows.amend] if reason or plan.removals else [rows.amend, rows.tokenize]
    reason = reason or _too_many_changes(rows)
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
    touched, near = addition.touched(), Reach.of(addition, earlier)
    # These seldom run in vain, and need not wait for each other.
    reach = near.reach if near else None
    first_round = [touched.judge, reach] if has_saved_models(touched) else []
    to_clean = [tally_after(addition, earlier), addition.indexed.draw] if cleans else []
    yield [*filter(None, [*first_round, addition.drift, *to_clean])]
    if reason := addition.drift.outcome().reason:
        return reason
    while True:
        if not has_saved_models(touched):
            return "the saved model has seen no duplicates like those of the new rows"
        beside_it = [near.follow] if near and touched.previous_round else []
        yield [touched.judge, *beside_it]
        if touched.judge.outcome().next_threshold is None:
            break
        touched = addition.touched(touched)
    patched = addition.patched(touched)
    if patched.has_verdicts:
        yield [patched.judge, patched.verdicts]
    clustered = yield from taught(patched)
    return kept_up(addition, earlier, clustered, near, cleans)


def _reason_to_refit(rows: Amendment) -> str | None:
    plan, model, table = rows.plan, rows.saved.model, rows.align.outcome()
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
    return None


def _too_many_changes(rows: Amendment) -> str | None:
    model = rows.saved.model
    if model.changed_since + rows.amend.outcome().changed > MOST_CHANGED * model.fitted_size:
        return f"over {MOST_CHANGED:.0%} of the records have come or gone since it was fitted"
    return None


def _sorted(records: Phase[InputTable], note: str | None = None) -> Phase[InputTable]:
    return Phase("Sort", Call(sort, Inputs({"records": records}), note), records.plan)
