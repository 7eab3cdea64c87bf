"""The history of a result folder, which summary.json hands on from run to run."""

import datetime
from collections import Counter
from typing import Any

from pipeline.errors import WashError
from pipeline.graph.declarations import Graph
from pipeline.history import COLUMNS, parse_limits
from pipeline.planning.plan import Plan
from pipeline.workspace.folder import ResultFolder

Line = dict[str, Any]


def history(graph: Graph) -> list[Line]:
    """Return the lines of the previous result and of the replaced one, and then this run's.

    A run that only repeats the last one, as after a kill, adds no line.
    """
    lines, line = _earlier_lines(graph.plan), _this_run(graph)
    if not lines or lines[-1]["checkpoint"] != line["checkpoint"]:
        lines.append(line)
    return [{**one, "run": number} for number, one in enumerate(lines, start=1)]


def check_limits(graph: Graph) -> None:
    """Raise `WashError` if this run passes any limit of `--fail-if`."""
    line, plan = _this_run(graph), graph.plan
    before = graph.changes.outcome().previous_entities if graph.basis else None
    if _lists_old_changes(graph):
        before = line["entities"]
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


def _this_run(graph: Graph) -> Line:
    records, sizes = graph.read.outcome().rows.size, graph.links.outcome().sizes
    counts = graph.changes.outcome().counts
    return {
        "date": datetime.datetime.now(datetime.UTC).date().isoformat(),
        "records": records,
        "entities": sum(sizes.values()),
        "match_rate": round(1 - sizes.get(1, 0) / records, 4) if records else 0.0,
        **(dict.fromkeys(counts, 0) if _lists_old_changes(graph) else counts),
        "verdicts": len(graph.decisions),
        "checkpoint": graph.entities.checkpoint.folder.name,
        "version": graph.entities.outcome().version,
    }


def _lists_old_changes(graph: Graph) -> bool:
    """Whether the run changed no entity, and lists again the changes that a line has counted."""
    version, plan = graph.entities.outcome().version, graph.plan
    is_unchanged = plan.previous and any(run.version == version for run in plan.previous_runs)
    return bool(is_unchanged) and any(line["version"] == version for line in _earlier_lines(plan))


def _earlier_lines(plan: Plan) -> list[Line]:
    """Return the lines of all earlier results, and only once those that two of them share."""
    lines: list[Line] = []
    for folder in [*(run.location.parent for run in plan.previous_runs), plan.out]:
        listed = Counter(line["checkpoint"] for line in lines)
        for line in _stored(ResultFolder(folder)):
            listed[line["checkpoint"]] -= 1
            if listed[line["checkpoint"]] < 0:
                lines.append(line)
    return lines


def _stored(folder: ResultFolder) -> list[Line]:
    lines = (folder.summary() or {}).get("history")
    keys = {*COLUMNS, "checkpoint", "version"}
    # The user may have edited the summary.
    listed = lines if isinstance(lines, list) else []
    return [line for line in listed if isinstance(line, dict) and line.keys() == keys]
