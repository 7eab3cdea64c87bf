"""What summary.json says about a finished run."""

import platform
from importlib.metadata import version
from typing import Any

from pipeline.files.folder import PRODUCT
from pipeline.tasks.base import Phase
from pipeline.tasks.graph import Judge

WASHED = {"Mend": "corrections", "Review": "questions"}


def summarize(last: Judge, phases: list[Phase]) -> dict[str, Any]:
    manifests = {phase: phase.checkpoint.manifest() for phase in phases}
    facts = {type(phase).__name__: manifest["facts"] for phase, manifest in manifests.items()}
    read, links = facts["Read"], facts["Links"]
    return {
        "records": read["records"],
        "clusters": links["clusters"],
        "cluster_sizes": links["sizes"],
        "id_columns": read["id_columns"],
        "evidence_columns": read["columns"],
        "discovered": [
            key for key in read["discovered"] if getattr(last.plan.settings, key) is None
        ],
        "changes": facts["Changes"]["changes"],
        "verdicts": {
            "applied": len(last.plan.decisions),
            "not_applied": facts.get("Verdicts", {}).get("not_applied", []),
        },
        **{key: facts[name][key] for name, key in WASHED.items() if name in facts},
        "notes": [note for one in manifests.values() for note in one["facts"].get("notes", [])],
        "warnings": [text for one in facts.values() for text in one.get("warnings", [])],
        "metrics": facts.get("Measure"),
        "candidates": last.candidates().checkpoint.outcome().facts["candidates"],
        "rounds": [_round(last.other(Judge, n + 1, last.corrections)) for n in range(last.round)],
        "phases": [
            {
                "phase": type(phase).__name__,
                "round": phase.round,
                "checkpoint": phase.checkpoint.folder.name,
                "engine": manifest["engine"],
                "seconds": round(manifest["seconds"], 3),
                "reused": manifest["run"] != phase.run_name,
            }
            for phase, manifest in manifests.items()
        ],
        "versions": {
            "python": platform.python_version(),
            **{package: version(package) for package in (PRODUCT, "luigi", "polars")},
            "plugins": {
                f"{c.kind} {c.name}": f"{c.package} {c.version}" for c in last.plan.choices
            },
        },
    }


def _round(judge: Judge) -> dict[str, Any]:
    closed, judged = (
        phase.checkpoint.outcome().facts for phase in (judge.needs()["closed"], judge)
    )
    return {
        "round": judge.round,
        **closed,
        "accepted": judged["accepted"],
        "doubtful": judged["doubtful"],
    }
