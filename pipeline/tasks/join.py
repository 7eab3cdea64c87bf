"""The Join task."""

from typing import ClassVar

from luigi import OptionalParameter

from pipeline import terminal
from pipeline.api import Mistake
from pipeline.graph.control import Steps
from pipeline.graph.declarations import Graph
from pipeline.planning.plan import Plan
from pipeline.settings import Layer
from pipeline.tasks.defaults import NAMESPACE
from pipeline.tasks.job import TableJob
from pipeline.tasks.request import flag
from pipeline.workspace.folder import Summary


class Join(TableJob):
    """Find exactly the pairs of similar cells, in one file or between two: pairs.csv."""

    task_namespace = NAMESPACE
    table_name, suffix = "pairs", "joined"
    own_flags: ClassVar = {"threshold"}

    column: OptionalParameter = flag(
        "the column to join on, or one for each file, separated by commas"
    )
    measure: OptionalParameter = flag("edit (the default), jaccard, cosine or dice")
    threshold: OptionalParameter = flag("the greatest edit distance, or the least similarity")

    def defaults(self) -> Layer:
        return {"blocker": "join"}

    def plan(self, *overrides: Layer) -> Plan:
        given = {"column": self.column, "measure": self.measure, "threshold": self.threshold}
        plan = super().plan({"blocker": {k: v for k, v in given.items() if v is not None}})
        if not (blocker := plan.plugins["blocker"]).plugin_class.defines("join"):
            raise Mistake(f"The blocker {blocker.name!r} cannot join. Leave out --blocker.")
        between = plan.settings.clean_sources or len(plan.sources) > 1
        return plan.model_copy(
            update={"settings": plan.settings.model_copy(update={"clean_sources": between})}
        )

    def steps(self, graph: Graph) -> Steps[Graph]:
        yield [graph.search]
        return graph

    def finish(self, graph: Graph) -> None:
        self.show(graph.plan, self.add(graph.plan, graph.search.outcome().rows))

    def show(self, plan: Plan, summary: Summary, unchanged: bool = False) -> None:
        terminal.say(f"Pairs     {summary[self.table_name]['rows']:,}", f"Results   {plan.out}")


class QuietJoin(Join):
    """For `pipeline.join`, which returns the table."""

    task_namespace = "dwm"

    def show(self, plan: Plan, summary: Summary, unchanged: bool = False) -> None:
        pass
