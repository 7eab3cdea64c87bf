"""The history of a result folder, which summary.json hands on from run to run."""

import datetime
from typing import Any

from pipeline.errors import WashError
from pipeline.graph.declarations import Graph
from pipeline.history import COLUMNS, parse_limits
from pipeline.workspace.folder import ResultFolder

Line = dict[str, Any]


def history(graph: Graph) -> list[Line]:
    """Return the lines of the previous result and of the replaced one, and then this run's.

    A run that only repeats the last one, as after a kill, takes the place of its line.
    """
    plan, line = graph.plan, this_run(graph)
    folders = [*(run.location.parent for run in plan.previous_runs), plan.out]
    earlier = (one for folder in folders for one in _stored(ResultFolder(folder)))
    lines = list({one["checkpoint"]: one for one in [*earlier, line]}.values())
    lines.sort(key=lambda one: one is line)
    return [{**one, "run": number} for number, one in enumerate(lines, start=1)]


def this_run(graph: Graph) -> Line:
    records, sizes = graph.read.outcome().rows.size, graph.links.outcome().sizes
    return {
        "date": datetime.datetime.now(datetime.UTC).date().isoformat(),
        "records": records,
        "entities": sum(sizes.values()),
        "match_rate": round(1 - sizes.get(1, 0) / records, 4) if records else 0.0,
        **graph.changes.outcome().counts,
        "verdicts": len(graph.decisions),
        "checkpoint": graph.entities.checkpoint.folder.name,
    }


def check_limits(graph: Graph) -> None:
    """Raise `WashError` if this run passes any limit of `--fail-if`."""
    line, plan = this_run(graph), graph.plan
    before = graph.changes.outcome().previous_entities if graph.basis else None
    passed = [one for one in parse_limits(plan.settings.fail_if) if one.is_passed(line, before)]
    if passed:
        reasons = ", and ".join(
            f"{one.text} ({one.column} is {line[one.column]:,})" for one in passed
        )
        earlier = f" The previous result has {before:,} entities." if before else ""
        raise WashError(
            f"Nothing was published, because of --fail-if: {reasons}.{earlier}\n"
            "Check the input. If it is right, run again without that limit."
        )


def _stored(folder: ResultFolder) -> list[Line]:
    lines = (folder.summary() or {}).get("history")
    keys = {*COLUMNS, "checkpoint"}
    # The user may have edited the summary.
    listed = lines if isinstance(lines, list) else []
    return [line for line in listed if isinstance(line, dict) and line.keys() == keys]
