"""The Query task."""

from __future__ import annotations

import itertools
from collections.abc import Generator, Iterable, Sequence
from typing import TYPE_CHECKING

import luigi
import polars as pl

from pipeline import terminal
from pipeline.errors import Mistake
from pipeline.files.folder import Summary
from pipeline.files.tables import distinct_names
from pipeline.fingerprints import fingerprint
from pipeline.flow.rows import Table
from pipeline.plan import Plan
from pipeline.results.writing import read_ours, write_table
from pipeline.settings import Layer
from pipeline.tasks.base import Phase
from pipeline.tasks.defaults import NAMESPACE
from pipeline.tasks.graph import READING
from pipeline.tasks.job import Addition, Steps
from pipeline.tasks.request import flag

if TYPE_CHECKING:  # sqlglot is slow to import, and other tasks must not wait for it
    from pipeline.tasks.session import Session

NARROWEST = 14
# What the result in --out knows about the table holds for a query too. Its plugins do not.
INHERITED = {"data", *READING, "clean_sources", "entity", "roles", "day_first", "decimal_comma"}


class Query(Addition):
    """Answer SQL about the entities, resolving only those that the answer needs: answers.csv."""

    task_namespace = NAMESPACE
    table = "answers"
    sql: luigi.OptionalParameter = flag("SELECT ... FROM ... GROUP BY ENTITY ... ORDER BY ...")

    def plan(self, *overrides: Layer) -> Plan:
        from pipeline.sql.syntax import parse

        if not self.sql:
            raise Mistake('Give the query, as in --sql "SELECT TOP 5 VOTE(name) FROM data".')
        matcher = parse(self.sql).matcher
        plugin = {} if matcher in (None, "truth", "washed") else {"comparator": matcher}
        plan = super().plan(*overrides, plugin)
        if matcher == "truth" and not plan.truth:
            raise Mistake("MATCHER truth needs a file of id,entity. Name it with --truth.")
        return plan

    def defaults(self) -> Layer:
        return {k: v for k, v in self.earlier_settings().items() if k in INHERITED}

    def key(self, plan: Plan) -> str:
        return fingerprint(plan.key, self.sql, plan.past and plan.past.name)

    def steps(self, read: Phase) -> Steps:
        session = yield from self.prepare(read)
        _show([name for name, _ in session.statement.selected], session.answers())
        self.finish(session)
        made, reused = session.counts().values()
        terminal.note(f"{made:,} pairs were compared, and {reused:,} earlier decisions reused.")

    def prepare(self, read: Phase) -> Generator[Phase | list[Phase], object, Session]:
        from pipeline.sql.syntax import parse
        from pipeline.tasks.session import Session, statement_of

        statement_of(read, str(self.sql))  # so that a wrong column is found before any work
        read = yield from self.tuned(read, [])
        if parse(str(self.sql)).matcher not in ("truth", "washed"):
            read = yield from self.decided(read, [])
        session = Session(read, str(self.sql))
        yield list(session.phases.values())
        for note in session.notes():
            terminal.note(note)
        return session

    def finish(self, session: Session) -> None:
        plan, header = self.plan(), [name for name, _ in session.statement.selected]
        table = Table(session.given, dict.fromkeys(distinct_names(header), pl.String), orient="row")
        write_table(plan.folder.draft(), self.table, [table], table.height, plan.settings)
        self.publish(plan, rows=table.height, notes=session.notes(), **session.counts())

    def show(self, plan: Plan, summary: Summary, unchanged: bool = False) -> None:
        for note in summary[self.table].get("notes", []):
            terminal.note(note)
        table = read_ours(plan.out / self.writes(plan)[0])
        _show(table.columns, table.rows())


def _show(header: list[str], answers: Iterable[Sequence[object]]) -> None:
    widths = [max(len(name), NARROWEST) for name in header]
    terminal.table(itertools.chain([header], answers), widths)


class Prepared(Query):
    """For `pipeline.query`, which takes the answers itself."""

    task_namespace = "dwm"
    may_run_apart = False
    session: Session

    def complete(self) -> bool:
        return False

    def steps(self, read: Phase) -> Steps:
        self.session = yield from self.prepare(read)
