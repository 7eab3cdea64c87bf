"""What summary.json says about a finished run."""

import platform
from importlib.metadata import version
from typing import Any

from pipeline.graph.calls import Phase, lineage
from pipeline.graph.declarations import Graph
from pipeline.graph.saved import made_of
from pipeline.phases.learning.estimate import Estimate
from pipeline.phases.matching.understand import all_roles
from pipeline.protocols.outcomes import Outcome
from pipeline.results.clashes import notes_on_clashes
from pipeline.results.history import history
from pipeline.workspace.folder import PRODUCT, Summary

FEW_RECORDS, FEW_TOKENS = 50, 3


def summarize(graph: Graph, cleans: bool) -> Summary:
    """Summarize a Link or a Wash from the graph of its last round."""
    plan, given, phases = graph.plan, graph.plan.settings, lineage(graph.result_phases(cleans))
    table, understanding = graph.read.outcome(), graph.understand.outcome()
    sizes, outcomes = graph.links.outcome().sizes, [one.outcome() for one in made_of(graph, cleans)]
    doubts = [doubt for outcome in outcomes for doubt in outcome.doubts]
    summary = {
        "task": "Wash" if cleans else "Link",
        "key": graph.asked.key,
        "input": plan.input_key,
        "records": table.rows.size,
        "clusters": sum(sizes.values()),
        "cluster_sizes": {str(size): clusters for size, clusters in sizes.items()},
        "id_columns": table.id_columns,
        "kept_id_columns": plan.kept_ids,
        "evidence_columns": table.columns,
        "entity": understanding.entity,
        "roles": all_roles(table, understanding),
        "ignored": understanding.ignored,
        "overruled": {"entity": given.entity, "roles": given.roles},
        "discovered": [key for key in table.discovered if getattr(given, key) is None],
        "changes": graph.changes.outcome().counts,
        "learned": {
            "other_pairs_changed": graph.untaught.teach.outcome().changed if graph.untaught else 0,
            "suggested_constraints": graph.suggest.outcome().constraints if graph.decisions else {},
        },
        "verdicts": {
            "applied": len(graph.decisions),
            "not_applied": graph.verdicts.outcome().not_applied if graph.has_verdicts else [],
        },
        "notes": [note for outcome in outcomes for note in outcome.notes] + notes_on_clashes(graph),
        "warnings": [warning for outcome in outcomes for warning in outcome.warnings],
        "doubts": list(dict.fromkeys([*doubts, *_doubts_about_size(graph)])),
        "metrics": graph.measure.outcome().metrics if plan.truth else None,
        "measured": _measured(graph.estimate.outcome()) if cleans or graph.decisions else None,
        "candidates": graph.block.outcome().rows.size,
        "history": history(graph),
        "rounds": _rounds(graph),
        "phases": [_phase(phase, graph.run) for phase in phases],
        "versions": {
            "python": platform.python_version(),
            **{package: version(package) for package in (PRODUCT, "luigi", "polars")},
            "plugins": {f"{c.kind} {c.name}": f"{c.package} {c.version}" for c in plan.choices},
        },
    }
    if given.id_column:
        del summary["kept_id_columns"]
    if cleans:
        summary["corrections"] = graph.mend.outcome().rows.size
        summary["questions"] = graph.review.outcome().rows.size
        summary["open_questions"] = graph.review.outcome().total
    return summary


def _measured(estimate: Estimate) -> dict[str, Any]:
    intervals = {"precision": estimate.precision, "recall": estimate.recall}
    dumped = {name: interval and interval.model_dump() for name, interval in intervals.items()}
    return {**dumped, "thresholds": estimate.thresholds}


def _doubts_about_size(graph: Graph) -> list[str]:
    records, tokens = graph.read.outcome().rows.size, graph.tokens.outcome().rows.size
    doubts = []
    if 1 < records < FEW_RECORDS:
        doubts.append(f"{records} records are too few to tell rare values from common ones.")
    if tokens < FEW_TOKENS * records:
        doubts.append(
            f"A record has {tokens / records:.1f} words on average, so namesakes look alike."
        )
    return doubts


def _rounds(graph: Graph | None) -> list[dict[str, Any]]:
    if graph is None:
        return []
    closed, judged = graph.close.outcome(), graph.judge.outcome()
    counts = {"clusters": closed.clusters, "accepted": judged.accepted, "doubtful": judged.doubtful}
    last = {"round": graph.round, "threshold": closed.threshold, **counts}
    return [*_rounds(graph.previous_round), last]


def _phase(phase: Phase[Outcome], run: str) -> dict[str, Any]:
    manifest = phase.checkpoint.manifest()
    return {
        "phase": phase.name,
        "round": phase.inputs.round,
        "checkpoint": phase.checkpoint.folder.name,
        "engine": manifest["engine"],
        "seconds": round(manifest["seconds"], 3),
        "reused": manifest["run"] != run,
    }
