"""The saved model of a finished run, and the checkpoints that are kept with it."""

from typing import Any

from pipeline.fingerprints import core_fingerprint
from pipeline.graph.calls import Phase, lineage
from pipeline.graph.declarations import Graph
from pipeline.graph.saved import finished_phases, made_of
from pipeline.phases.adding.rows import Amended
from pipeline.protocols.outcomes import InputTable, Outcome, Understanding
from pipeline.results.settings_file import given_settings
from pipeline.results.workbook import wants_workbook
from pipeline.workspace.checkpoints import adapter_for
from pipeline.workspace.saved_model import SavedModel

OF_THIS_RUN = {"rows", "status", "notes", "warnings"}


def saved_model(graph: Graph, cleans: bool) -> SavedModel:
    plan, table, earlier = graph.plan, graph.read.outcome(), graph.plan.saved
    settings = given_settings(plan) | {"workbook": wants_workbook(plan)}
    settings |= {"truth": None, "verdicts": None}
    fitted_size, changed = table.rows.size, 0
    if earlier and graph.models:
        fitted_size, changed = earlier.model.fitted_size, earlier.model.changed_since
        changed += table.changed if isinstance(table, Amended) else 0
    added = [plan.digests[file.address] for source in plan.additions for file in source.files]
    return SavedModel(
        settings=settings,
        sources={source.name: source.location.address for source in plan.sources},
        input_key=plan.input_key,
        table=_fields(InputTable, table),
        understanding=_fields(Understanding, graph.understand.outcome()),
        models={name: one.model for name, one in graph.models.items()} | _models(graph, cleans),
        fitted_size=fitted_size,
        changed_since=changed,
        additions=list(dict.fromkeys([*(earlier.model.additions if earlier else []), *added])),
        last_change=plan.change,
        code=core_fingerprint(),
        recipe=plan.recipe,
        checkpoints=[
            {name: phase.checkpoint.folder.name for name, phase in stage.items()}
            for stage in _stages(graph)
        ],
    )


def kept_checkpoints(graph: Graph, cleans: bool) -> set[str]:
    """Name those of the result itself. What led to a stand-in may hold erased records."""
    phases = [*made_of(graph, cleans), *(one for stage in _stages(graph) for one in stage.values())]
    return {phase.checkpoint.folder.name for phase in phases}


def _stages(graph: Graph) -> list[dict[str, Phase[Outcome]]]:
    return [finished_phases(one) for one in (graph.untaught, graph) if one]


def _models(graph: Graph, cleans: bool) -> dict[str, Any]:
    """A learner is left out, since it is fitted to the verdicts of each run."""
    return {
        phase.plugin.model_name(phase.inputs.round): phase.outcome().model  # type: ignore[attr-defined]
        for phase in lineage(graph.result_phases(cleans))
        if phase.name == "Fit" and phase.plugin and phase.plugin.kind != "learner"
    }


def _fields(kind: type[Outcome], outcome: Outcome) -> dict[str, Any]:
    return dict(adapter_for(kind).dump_python(outcome, mode="json", exclude=OF_THIS_RUN))
