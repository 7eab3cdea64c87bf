"""The Explain task."""

import json
from typing import Any

from luigi import OptionalParameter

from pipeline import terminal
from pipeline.api import Mistake, Token
from pipeline.graph.control import Steps
from pipeline.graph.declarations import Graph
from pipeline.graph.resolving import resolved
from pipeline.graph.runner import evaluated
from pipeline.phases.tools.explain import Findings
from pipeline.planning.plan import Plan
from pipeline.settings import Layer
from pipeline.tasks.defaults import NAMESPACE
from pipeline.tasks.job import Job
from pipeline.tasks.request import flag


class Explain(Job):
    """Say why a record is in its cluster, or why two records are together or apart."""

    task_namespace = NAMESPACE
    ids: OptionalParameter = flag("one record, or two separated by a comma")
    explained, continues = False, True

    def complete(self) -> bool:
        return self.explained

    def plan(self, *overrides: Layer) -> Plan:
        if not self.ids:
            raise Mistake("Name one record to explain or two, as in --ids C01 or --ids C01,C04.")
        return super().plan(*overrides)

    def defaults(self) -> Layer:
        return self.earlier_settings()

    def steps(self, graph: Graph) -> Steps[Graph]:
        graph = yield from resolved(graph, self.plan, cleans=False)
        yield graph.explanation(str(self.ids)).needs()
        return graph

    def finish(self, graph: Graph) -> None:
        with evaluated(graph.explanation(str(self.ids)), graph.plan) as found:
            terminal.say(*as_lines(found))
        self.explained = True


class QuietExplain(Explain):
    """For `pipeline.explain`. Its `ids` are a JSON list, so that no comma is in doubt."""

    task_namespace = "dwm"
    may_run_apart = False
    found: Findings

    def finish(self, graph: Graph) -> None:
        with evaluated(graph.explanation(json.loads(str(self.ids))), graph.plan) as found:
            self.found = found


def token_rows(found: Findings) -> list[tuple[Any, ...]]:
    """Return the column and text of each token and of its partner, their weight and the credit."""

    def cells(token: Token | None) -> tuple[str | None, str | None]:
        return (token.column, str(token)) if token else (None, None)

    return [(*cells(left), *cells(right), *numbers) for left, right, *numbers in found.matches]


def as_lines(found: Findings) -> list[str]:
    """Return the reasons, and below them the table of tokens."""
    if not found.names:
        return found.reasons
    header = ["column", found.names[0], "column", found.names[1], "weight", "credit"]
    rows = [
        [*cells, f"{weight:.2f}", f"{credit:.2f}"] for *cells, weight, credit in token_rows(found)
    ]
    return [*found.reasons, "", *terminal.aligned([header, *rows])]
