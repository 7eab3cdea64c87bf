"""The Profile task."""

import polars as pl

from pipeline import terminal
from pipeline.graph.control import Steps
from pipeline.graph.declarations import Graph
from pipeline.planning.plan import Plan
from pipeline.results.writing import read_ours
from pipeline.tasks.defaults import NAMESPACE
from pipeline.tasks.job import TableJob
from pipeline.workspace.folder import Summary


class Profile(TableJob):
    """Describe each column, and rank the columns for grouping records: profile.csv."""

    task_namespace = NAMESPACE
    table_name, continues = "profile", True

    def steps(self, graph: Graph) -> Steps[Graph]:
        yield [graph.describe]
        return graph

    def finish(self, graph: Graph) -> None:
        self.show(graph.plan, self.add(graph.plan, graph.describe.outcome().rows))

    def show(self, plan: Plan, summary: Summary, unchanged: bool = False) -> None:
        shares = pl.col("filled", "diversity", "grouping").cast(pl.Float64).round(3)
        table = read_ours(plan.out / self.writes(plan)[0]).with_columns(shares)
        terminal.table([table.columns, *table.rows()])


class QuietProfile(Profile):
    """For `pipeline.profile`, which returns the table."""

    task_namespace = "dwm"

    def show(self, plan: Plan, summary: Summary, unchanged: bool = False) -> None:
        pass
