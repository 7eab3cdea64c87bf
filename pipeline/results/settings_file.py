"""settings.yaml, which repeats a run, and parms.txt, which does so in the original."""

from typing import Any

import yaml

from pipeline.graph.declarations import Graph
from pipeline.phases.matching.understand import all_roles
from pipeline.planning.parms import parms_text
from pipeline.planning.plan import Choice, Plan
from pipeline.review.workbook import FROM_THE_BROWSER
from pipeline.settings import READING
from pipeline.storage.location import Location

SETTINGS, PARMS = "settings.yaml", "parms.txt"
OF_ONE_RUN = {"out", "write_to", "prefix", "previous", "fresh", "add", "remove"}


def wants_parms(plan: Plan) -> bool:
    """Only the classic method's settings can be written as a parameter file."""
    return plan.tuner is not None and plan.settings.method == "classic"


def given_settings(plan: Plan) -> dict[str, Any]:
    """Return the settings that name no result and no change to one, as a config file has them."""
    earlier = plan.saved.model.settings if plan.saved else {}
    return {
        **plan.settings.model_dump(mode="json", exclude=OF_ONE_RUN),
        **{key: earlier[key] for key in earlier.keys() & READING},  # not those of an added file
        **({"data": []} if plan.change else {}),  # No file has the records any more.
        "learner": None,
        **{kind: _described(choice) for kind, choice in plan.plugins.items()},
        "correctors": [_described(choice) for choice in plan.correctors],
        "rules": {column: _described(choice) for column, choice in plan.rules.items()},
        "constraints": {choice.name: choice.settings for choice in plan.constraints},
    }


def write_settings(folder: Location, graph: Graph) -> None:
    """Write the settings with all that was discovered, so that a copy can serve as a template."""
    plan, table, understanding = graph.plan, graph.read.outcome(), graph.understand.outcome()
    found = {"entity": understanding.entity, "roles": all_roles(table, understanding)}
    settings = given_settings(plan) | table.discovered | found
    if plan.workbook and plan.workbook.name.startswith(FROM_THE_BROWSER):
        settings["verdicts"] = None  # The file is about to go, and the result has its answers.
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    (folder / SETTINGS).write(text.encode())
    if wants_parms(graph.asked):
        (folder / PARMS).write(parms_text(settings).encode())


def _described(choice: Choice) -> dict[str, Any]:
    return {"name": choice.name, **choice.settings}
