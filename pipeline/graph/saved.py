"""The graph of a saved result, from its checkpoints if they are still there or else built anew."""

import secrets
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, get_args, get_type_hints

from pipeline.api import Mender
from pipeline.errors import Mistake, explaining_storage
from pipeline.fingerprints import core_fingerprint
from pipeline.graph.calls import Call, Inputs, KeptPhase, Phase, lineage
from pipeline.graph.control import Steps, matched
from pipeline.graph.declarations import PHASE_NAMES, Graph
from pipeline.graph.runner import follow, if_checkpointed
from pipeline.graph.taught import TaughtGraph
from pipeline.phases.fit import Fitted
from pipeline.phases.identity.entities import repeat
from pipeline.phases.saved.restore import published, recall, restore
from pipeline.planning.plan import Plan, make_plan
from pipeline.protocols.outcomes import InputTable, Outcome
from pipeline.storage.location import Location
from pipeline.workspace.checkpoints import Checkpoint
from pipeline.workspace.claims import claim, release
from pipeline.workspace.folder import ResultFolder
from pipeline.workspace.saved_model import SavedResult, read_saved_result

CLEANING = ("rate", "mend", "golden", "conflicts")
Needs = Callable[[Graph], Steps[Graph]]


def saved_records(plan: Plan) -> Phase[InputTable]:
    """Return the phase that gives the records of the plan's saved result."""
    saved = _saved(plan)
    kept = _kept(plan, {"read": saved.model.checkpoints[0]["read"]}, saved.folder)["read"]
    if saved.model.code == core_fingerprint() and kept.checkpoint.is_whole():
        return kept
    return Phase("Restore", Call(restore, Inputs({}), saved.run, saved.model.table), plan)


def with_saved_model(graph: Graph, records: Phase[InputTable]) -> Graph:
    """Return a graph of these records that fits nothing, if the saved model serves its plan."""
    plan, model = graph.plan, _saved(graph.plan).model
    if plan.recipe != model.recipe:
        return replace(graph, given={"read": records})
    understand = Phase(
        "Recall", Call(recall, Inputs({"records": records}), model.understanding), plan
    )
    models = {name: Fitted(fitted) for name, fitted in model.models.items()}
    return replace(graph, given={"read": records, "understand": understand}, models=models)


def restored(graph: Graph) -> Graph:
    """Return a graph whose records and entities are the saved result's. Enough for look-ups."""
    if kept := _from_checkpoints(graph):
        return kept
    graph = with_saved_model(graph, saved_records(graph.plan))
    entities = Phase("Entities", Call(repeat, graph.records, _saved(graph.plan).run), graph.plan)
    return graph.having(entities=entities)


def reopened(graph: Graph) -> Steps[Graph]:
    """Return the graph of the saved result, after matching its records again if need be."""
    if kept := _from_checkpoints(graph):
        return kept
    graph = yield from matched(restored(graph), lambda *layers: graph.plan)
    # Matching again may give other clusters than additions have led to. The published ones stand.
    clusters = Phase("Judge", Call(published, graph.records, graph.entities), graph.plan)
    yield [clusters]
    return graph.having(judge=clusters)


def _from_checkpoints(graph: Graph) -> Graph | None:
    plan, model = graph.plan, _saved(graph.plan).model
    stages = [_kept(plan, names, _saved(plan).folder) for names in model.checkpoints]
    phases = (phase for stage in stages for phase in stage.values())
    if plan.recipe != model.recipe or not all(phase.checkpoint.is_whole() for phase in phases):
        return None
    graph = replace(with_saved_model(graph, stages[0]["read"]), given=stages[0])
    return replace(TaughtGraph.after(graph), given=stages[1]) if stages[1:] else graph


def last_cleaning(graph: Graph) -> Graph | None:
    """Return a graph with the cleaning of the folder's result, if it holds for equal clusters."""
    plan, previous = graph.plan, graph.plan.previous
    if not previous or previous.location.parent != plan.out or not previous.saved_model():
        return None
    model = read_saved_result(plan.out).model
    kept = _kept(plan, model.checkpoints[-1], plan.out)
    records = graph.read.checkpoint.folder.name
    is_alike = plan.recipe == model.recipe and previous.records_from == records
    is_kept = all(name in kept and kept[name].checkpoint.is_whole() for name in CLEANING)
    return replace(graph, given=kept) if is_alike and is_kept and _cleans_by_cluster(plan) else None


def _cleans_by_cluster(plan: Plan) -> bool:
    """A plugin that is fitted sees all the clusters, and so may treat an old one in a new way."""
    mender = plan.plugins["mender"]
    assert issubclass(mender.plugin_class, Mender)
    plugins = mender, plan.plugins["rule"], *plan.rules.values()
    is_fitted = any(one.plugin_class.defines("fit") for one in plugins)
    return mender.plugin_class.by_cluster and not is_fitted


def _kept(plan: Plan, names: Mapping[str, str], folder: Location) -> dict[str, Phase[Any]]:
    work = ResultFolder(folder).work
    return {
        attribute: KeptPhase(Checkpoint(work / name), _outcome_type(attribute), plan)
        for attribute, name in names.items()
        if hasattr(Graph, attribute)
    }


def _outcome_type(attribute: str) -> type[Outcome]:
    kind: type[Outcome] = get_args(get_type_hints(getattr(Graph, attribute).func)["return"])[0]
    return kind


def _saved(plan: Plan) -> SavedResult:
    assert plan.saved is not None
    return plan.saved


def finished_phases(graph: Graph) -> dict[str, Phase[Outcome]]:
    """Return, by name, the phases that the graph has been asked for and that have run."""
    used = {name: one for name, one in vars(graph).items() if name.title() in PHASE_NAMES}
    phases = {name: one for name, one in {**graph.given, **used}.items() if name != "scope"}
    return {name: one for name, one in sorted(phases.items()) if one.checkpoint.is_whole()}


def made_of(graph: Graph, cleans: bool) -> list[Phase[Outcome]]:
    """Return the phases of the result, without those that only led to a stand-in."""
    return lineage(graph.result_phases(cleans), _stand_ins(graph))


def has_saved_models(graph: Graph) -> bool:
    """Return whether the graph's round can be matched without fitting any plugin."""
    return all(phase.name != "Fit" for phase in lineage([graph.judge], _stand_ins(graph)))


def _stand_ins(graph: Graph) -> set[Checkpoint]:
    given = [*graph.given.values(), *(graph.untaught.given.values() if graph.untaught else ())]
    return {phase.checkpoint for phase in given}


def whole_result(graph: Graph) -> Steps[Graph]:
    graph = yield from reopened(graph)
    yield graph.result_phases(cleans=True)
    return graph


def open_result(folder: Location, needs: Needs = whole_result) -> Graph:
    """Return the graph of a folder's result, once all that `needs` yields has run in this process.

    Missing checkpoints are made in the folder or, if it is in use or read-only, in a temporary one.
    """
    with explaining_storage():
        read_saved_result(folder)  # which says why it cannot be opened
        plan = make_plan({"out": folder.address, "backend": "local"}, continues=True)
        if graph := if_checkpointed(needs(Graph(plan))):
            return graph
        try:
            run = claim(plan.folder, secrets.token_hex(8)).run
        except (Mistake, OSError):
            return _opened_elsewhere(plan, needs)
        try:
            return follow(needs(Graph(plan, run)))
        finally:
            release(run)


def _opened_elsewhere(plan: Plan, needs: Needs) -> Graph:
    scratch = tempfile.mkdtemp(prefix="dwm-")
    plan = plan.model_copy(update={"out": Location.of(scratch)})
    weakref.finalize(plan, shutil.rmtree, scratch, ignore_errors=True)
    return follow(needs(Graph(plan)))
