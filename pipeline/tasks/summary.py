"""What summary.json says about a finished run."""

import platform
from importlib.metadata import version
from typing import Any

from pipeline.files.folder import PRODUCT
from pipeline.plan import Plan
from pipeline.tasks.base import Phase


def summarize(plan: Plan, phases: list[Phase]) -> dict[str, Any]:
    manifests = {phase: phase.checkpoint.manifest() for phase in phases}
    facts: dict[str, list[dict[str, Any]]] = {}
    for phase, manifest in manifests.items():
        facts.setdefault(type(phase).__name__, []).append(manifest["facts"])
    (read,), (links,) = facts["Read"], facts["Links"]
    return {
        "records": read["records"],
        "clusters": links["clusters"],
        "cluster_sizes": links["sizes"],
        "id_columns": read["id_columns"],
        "evidence_columns": read["columns"],
        "notes": [note for one in manifests.values() for note in one["facts"].get("notes", [])],
        "metrics": facts.get("Measure", [None])[0],
        "candidates": facts["Block"][-1]["candidates"],
        "rounds": [
            {
                "round": number,
                **closed,
                "accepted": judged["accepted"],
                "doubtful": judged["doubtful"],
            }
            for number, (closed, judged) in enumerate(
                zip(facts["Close"], facts["Judge"], strict=True), 1
            )
        ],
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
            "plugins": {f"{c.kind} {c.name}": f"{c.package} {c.version}" for c in plan.choices},
        },
    }
