"""What the tasks that users name have in common: they plan, hold the folder, and run phases."""

import contextlib
from collections.abc import Iterator
from typing import Any, ClassVar

import luigi

from pipeline import terminal
from pipeline.api import Stored
from pipeline.errors import Mistake, WashError, explaining_storage
from pipeline.graph.control import Steps
from pipeline.graph.declarations import Graph
from pipeline.graph.runner import scratch_flow
from pipeline.graph.saved import saved_records
from pipeline.planning.config import read_config
from pipeline.planning.digests import hash_on_workers, leaving_files_to_workers
from pipeline.planning.plan import Plan
from pipeline.results.draft import draft_of_one_table
from pipeline.results.settings_file import SETTINGS
from pipeline.results.writing import Content
from pipeline.settings import Layer
from pipeline.storage.location import Location
from pipeline.tasks.phases import RUNS, PhaseTask, Run
from pipeline.tasks.processes import (
    needs_its_own_process,
    run_apart,
    will_fork,
    workers_share_the_run,
)
from pipeline.tasks.request import Request
from pipeline.workspace.checkpoints import Checkpoint
from pipeline.workspace.claims import claim, release
from pipeline.workspace.folder import ResultFolder, Summary


class Job(Request):
    """A subclass says which phases it needs in `steps`, and uses their outcomes in `finish`."""

    may_run_apart: ClassVar[bool] = True  # whether all that it gives is in its files
    latest: Run | None = None

    def steps(self, graph: Any) -> Steps[Any]:
        """Yield lists of phases, and return the graph to finish with. It has no other effect."""
        raise NotImplementedError

    def finish(self, graph: Any) -> None:
        raise NotImplementedError

    def writes(self, plan: Plan) -> list[str]:
        """Return the names of the files that the task puts in the result folder."""
        return []

    def is_done(self, plan: Plan, summary: Summary) -> bool:
        """Whether the summary is that of exactly this input and these settings."""
        raise NotImplementedError

    def show(self, plan: Plan, summary: Summary, unchanged: bool = False) -> None:
        """Tell the user what has come of the task."""

    def check(self, plan: Plan) -> None:
        """Raise `Mistake` if the task must not write to the result folder."""
        plan.folder.check(self.writes(plan))

    def graph(self, plan: Plan, run: str) -> Graph:
        return Graph(plan, run)

    def complete(self) -> bool:
        if self._is_running():
            return False
        try:
            with leaving_files_to_workers() as unread:
                plan = self.plan()
                is_done = self.is_done(plan, plan.folder.summary() or {})
            return is_done and not unread and plan.folder.is_whole()
        except (WashError, OSError):
            return False  # `run` reports it: Luigi would add a traceback here

    def deps(self) -> list[luigi.Task]:
        # Luigi calls this in its main process, which so holds the folder for its forked workers.
        if workers_share_the_run():
            with contextlib.suppress(WashError):
                self.start()
        return list(super().deps())

    def run(self) -> Iterator[list[PhaseTask]]:
        # Luigi starts this anew after each list of phases that it has had to run.
        if self.may_run_apart and needs_its_own_process():
            run_apart(self)
            return
        run = self.start()
        with explaining_storage():
            try:
                while True:
                    yield run.next_tasks()
            except StopIteration as finished:
                graph = finished.value
            graph.plan.check_unchanged(graph.plan.files)
            self.finish(graph)
            if graph.plan.settings.backend != "local":
                graph.plan.folder.keep_digests(graph.plan.files)
        run.end()

    def on_failure(self, exception: BaseException) -> str:
        self.end()
        return super().on_failure(exception)

    def start(self) -> Run:
        """Make the plan and claim the folder, unless this task's run is already under way."""
        with explaining_storage():
            if self.latest and self._is_running():
                claim(self.latest.graph.plan.folder, self.task_id)  # which checks the lock
                return self.latest
            with contextlib.ExitStack() as until_the_end:
                until_the_end.enter_context(self.keeping_snapshots())
                plan = self._checked_plan()
                graph = self.graph(plan, claim(plan.folder, self.task_id).run)
                if plan.saved:
                    graph = graph.having(read=saved_records(plan))
                self.latest = Run(graph, self.steps, until_the_end.pop_all().close)
        return self.latest

    def end(self) -> None:
        if self.latest:
            self.latest.end()

    def earlier_settings(self) -> Layer:
        """Return the settings of the result that the folder holds."""
        out = Location.of(self.out) if self.out else Job(**self.flags()).plan().out
        if not (summary := ResultFolder(out).summary()) or SETTINGS not in summary["files"]:
            if not (self.data or self.config or self.parms or self.settings):
                raise Mistake(f"{out} holds no result. Give --out that of a Wash, or pass --data.")
            return {}
        # Left to be found again, so that the same checkpoints serve. The result has the verdicts.
        again = {*summary["discovered"], "verdicts", "truth"}
        written = {**read_config(out / SETTINGS), **summary.get("overruled", {})}
        return {key: value for key, value in written.items() if key not in again}

    def _checked_plan(self) -> Plan:
        """Make the plan. If workers are to hash its files, the folder is claimed for their job."""
        with leaving_files_to_workers() as unread:
            plan = self.graph(self.plan(), "").plan  # which makes any other plan that it needs
        if not unread or will_fork():
            self.check(plan := self.plan() if unread else plan)
            return plan
        plan.folder.check(self.writes(plan))
        run = claim(plan.folder, self.task_id).run
        try:
            with scratch_flow(plan) as flow:
                hash_on_workers(flow, unread)
            self.check(plan := self.plan())
        except BaseException:
            release(run, undo=True)
            raise
        return plan

    def _is_running(self) -> bool:
        return self.latest is not None and self.latest.graph.run in RUNS


class TableJob(Job):
    """A task whose one table may stand beside those of a Wash of the same input."""

    table_name: str

    def key(self, plan: Plan) -> str:
        return plan.key

    def output(self) -> luigi.LocalTarget:
        plan = self.plan()
        return luigi.LocalTarget((plan.out / self.writes(plan)[0]).address)

    def writes(self, plan: Plan) -> list[str]:
        return [f"{self.table_name}.{plan.settings.format}"]

    def is_done(self, plan: Plan, summary: Summary) -> bool:
        return bool(summary.get(self.table_name, {}).get("key") == self.key(plan))

    def check(self, plan: Plan) -> None:
        super().check(plan)
        summary = plan.folder.summary() or {}
        if "task" in summary and summary["input"] != plan.input_key:
            raise Mistake(
                f"{plan.out} holds the result of another input. Wash this one, or change --out."
            )

    def add(self, plan: Plan, rows: Stored) -> Summary:
        """Publish these rows as the table, and return the new summary."""
        draft_of_one_table(plan, self.table_name, Content.of(rows))
        return self.publish(plan, rows=rows.size)

    def publish(self, plan: Plan, **facts: Any) -> Summary:
        """Publish the table that is in the draft, and return the new summary."""
        folder, summary = plan.folder, plan.folder.summary() or {}
        summary = summary if summary.get("input") == plan.input_key else {"input": plan.input_key}
        kept = [
            name for name in summary.get("files", []) if not name.startswith(f"{self.table_name}.")
        ]
        summary[self.table_name] = {"key": self.key(plan), **facts}
        for note in folder.publishing_notes(kept):
            terminal.note(note)
        folder.publish(summary, kept)
        # A checkpoint of another input may hold records that have since been erased.
        folder.tidy(lambda kept: Checkpoint(kept).input_key() in (plan.input_key, None))
        return summary


@Job.event_handler(luigi.Event.DEPENDENCY_PRESENT)
def _say_that_nothing_changed(task: Job) -> None:
    plan = task.plan()
    if summary := plan.folder.summary():
        task.show(plan, summary, unchanged=True)
