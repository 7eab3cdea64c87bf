"""What summary.json says about a finished run."""

import platform
from importlib.metadata import version
from typing import Any

from pipeline.files.folder import PRODUCT
from pipeline.phases.understand import all_roles
from pipeline.tasks.base import Phase
from pipeline.tasks.graph import Judge

WASHED = {"Mend": "corrections", "Review": "questions"}
FEW_RECORDS, FEW_TOKENS, MANY_UNSURE = 50, 3, 0.2


def summarize(last: Judge, phases: list[Phase]) -> dict[str, Any]:
    manifests = {phase: phase.checkpoint.manifest() for phase in phases}
    facts = {type(phase).__name__: manifest["facts"] for phase, manifest in manifests.items()}
    read, links = facts["Read"], facts["Links"]
    understood, given = facts["Understand"], last.plan.settings
    return {
        "records": read["records"],
        "clusters": links["clusters"],
        "cluster_sizes": links["sizes"],
        "id_columns": read["id_columns"],
        **({} if given.id_column else {"kept_id_columns": last.plan.kept_ids}),
        "evidence_columns": read["columns"],
        "entity": understood["entity"],
        "roles": all_roles(read, understood),
        "ignored": understood["ignored"],
        "overruled": {"entity": given.entity, "roles": given.roles},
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
        "doubts": _doubts(facts, [one["facts"] for one in manifests.values()]),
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


def _doubts(by_phase: dict[str, Any], all_facts: list[dict[str, Any]]) -> list[str]:
    """Sentences on why the whole result may be wrong."""
    records, tokens = by_phase["Read"]["records"], sum(by_phase["Count"]["by_column"].values())
    doubts = [doubt for facts in all_facts for doubt in facts.get("doubts", [])]
    if 1 < records < FEW_RECORDS:
        doubts.append(f"{records} records are too few to tell rare values from common ones.")
    if tokens < FEW_TOKENS * records:
        doubts.append(
            f"A record has {tokens / records:.1f} words on average, so namesakes look alike."
        )
    if (survey := by_phase.get("Survey")) and survey["unsure"] > MANY_UNSURE * survey["linked"]:
        share = survey["unsure"] / survey["linked"]
        doubts.append(f"{share:.0%} of the linked records are in very uncertain clusters.")
    return list(dict.fromkeys(doubts))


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
