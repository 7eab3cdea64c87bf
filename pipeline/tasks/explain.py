"""The Explain task."""

from luigi import OptionalParameter

from pipeline import terminal
from pipeline.api import Mistake, Token
from pipeline.graph.control import Steps, matched
from pipeline.graph.declarations import Graph
from pipeline.graph.runner import evaluated
from pipeline.phases.tools.explain import Explanation
from pipeline.planning.plan import Plan
from pipeline.settings import Layer
from pipeline.tasks.defaults import NAMESPACE
from pipeline.tasks.job import Job
from pipeline.tasks.request import flag


class Explain(Job):
    """Say why two records are together or apart."""

    task_namespace = NAMESPACE
    ids: OptionalParameter = flag("two records, separated by a comma")
    explained = False

    def complete(self) -> bool:
        return self.explained

    def plan(self, *overrides: Layer) -> Plan:
        if not self.ids:
            raise Mistake("Name the two records to explain, as in --ids C01,C04.")
        return super().plan(*overrides)

    def defaults(self) -> Layer:
        return self.earlier_settings()

    def steps(self, graph: Graph) -> Steps[Graph]:
        graph = yield from matched(graph, self.plan)
        yield graph.explanation(str(self.ids)).needs()
        return graph

    def finish(self, graph: Graph) -> None:
        with evaluated(graph.explanation(str(self.ids)), graph.plan) as explanation:
            _show(explanation)
        self.explained = True


def _show(found: Explanation) -> None:
    def cells(token: Token | None) -> list[str]:
        return [token.column, token] if token else ["", ""]

    rows = [
        [*cells(left), *cells(right), f"{weight:.2f}", f"{credit:.2f}"]
        for left, right, weight, credit in found.matches
    ]
    terminal.say(*found.reasons, "")
    terminal.table(
        [["column", found.names[0], "column", found.names[1], "weight", "credit"], *rows]
    )
