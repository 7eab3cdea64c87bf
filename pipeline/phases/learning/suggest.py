"""Suggest: the rules that people's answers amount to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from pipeline.api import Constraint, Work
from pipeline.clustering.decisions import Decision, as_table
from pipeline.clustering.members import final_cluster
from pipeline.protocols.outcomes import Outcome


@dataclass(frozen=True)
class Suggested(Outcome):
    constraints: dict[str, Any]  # as the setting would give them


def suggest(work: Work, plugins: Sequence[Constraint], decisions: Sequence[Decision]) -> Suggested:
    """`work.clusters` are those that the matcher made without the answers."""
    answers = as_table(decisions)
    left, right = (final_cluster(work.clusters, answers[end]) for end in ("left", "right"))
    answers = answers.with_columns(linked=left == right)
    found = {plugin.name: plugin.suggest(work, answers) for plugin in plugins}
    rules = {name: settings for name, settings in found.items() if settings}
    if not rules:
        return Suggested({})
    text = yaml.safe_dump({"constraints": rules}, allow_unicode=True, default_flow_style=None)
    note = f"Your answers fit this rule. If it always holds, add it to the settings:\n{text}"
    return Suggested(rules, notes=[note.rstrip()])
