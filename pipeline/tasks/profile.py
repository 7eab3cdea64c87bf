"""The Profile task."""

import polars as pl

from pipeline import terminal
from pipeline.files.folder import Summary
from pipeline.flow.work import Outcome, Work
from pipeline.phases.profile import profile
from pipeline.plan import Plan
from pipeline.results.writing import read_ours
from pipeline.tasks.base import Phase
from pipeline.tasks.defaults import NAMESPACE
from pipeline.tasks.graph import Read
from pipeline.tasks.job import Addition, Steps


class Describe(Phase):
    def needs(self) -> dict[str, Phase]:
        return {"records": self.other(Read)}

    def perform(self, work: Work) -> Outcome:
        return profile(work)


class Profile(Addition):
    """Describe each column, and rank the columns for grouping records: profile.csv."""

    task_namespace = NAMESPACE
    table = "profile"

    def steps(self, read: Phase) -> Steps:
        yield (described := read.other(Describe))
        self.show(read.plan, self.add(read.plan, described))

    def show(self, plan: Plan, summary: Summary, unchanged: bool = False) -> None:
        shares = pl.col("filled", "diversity", "grouping").cast(pl.Float64).round(3)
        table = read_ours(plan.out / self.writes(plan)[0]).with_columns(shares)
        terminal.table([table.columns, *table.rows()])
