"""Suggest: the rules that people's answers amount to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from pipeline.api import Constraint, Work
from pipeline.clustering.decisions import Decision, as_table, without_repeats
from pipeline.clustering.members import final_clusters_of
from pipeline.protocols.outcomes import Outcome


@dataclass(frozen=True)
class Suggested(Outcome):
    constraints: dict[str, Any]  # as the setting would give them


def suggest(
    work: Work,
    plugins: Sequence[Constraint],
    decisions: Sequence[Decision],
    ruled_columns: Mapping[str, list[Any]],
) -> Suggested:
    """`work.clusters` are those that the matcher made without the answers.

    `ruled_columns` are those that each constraint has already. A suggested list would replace
    them in the settings, so it repeats them.
    """
    answers = without_repeats(as_table(decisions), work.clusters)
    left, right = final_clusters_of(work.clusters, answers)
    answers = answers.with_columns(linked=left == right)
    rules = {}
    for plugin in plugins:
        found, given = plugin.suggest(work, answers), ruled_columns.get(plugin.name, [])
        if isinstance(found, list):
            found = [*given, *(column for column in found if column not in given)]
        if found and found != given:
            rules[plugin.name] = found
    if not rules:
        return Suggested({})
    text = yaml.safe_dump({"constraints": rules}, allow_unicode=True, default_flow_style=None)
    note = f"Your answers fit this rule. If it always holds, add it to the settings:\n{text}"
    return Suggested(rules, notes=[note.rstrip()])
