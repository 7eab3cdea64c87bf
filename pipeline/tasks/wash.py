"""The tasks that users name: Link and Wash."""

import contextlib
import itertools
from collections.abc import Iterator

import luigi

from pipeline import terminal
from pipeline.errors import WashError, explaining_storage
from pipeline.files import results
from pipeline.files.claims import claim, release
from pipeline.files.folder import LINKS, ResultFolder
from pipeline.plan import Plan
from pipeline.registry import installed
from pipeline.tasks import graph
from pipeline.tasks.base import Phase
from pipeline.tasks.request import Request
from pipeline.tasks.summary import summarize


class Link(Request):
    """Find the records that describe the same thing, and write links.csv."""

    task_namespace = ""

    def output(self) -> luigi.LocalTarget:
        return luigi.LocalTarget((self.plan().out / LINKS).address)

    def complete(self) -> bool:
        """Whether the folder holds the whole result of exactly this input and these settings."""
        try:
            plan = self.plan()
        except WashError:
            return False  # `run` reports it: Luigi would add a traceback here
        folder = ResultFolder(plan.out)
        summary = folder.summary() or {}
        same = summary.get("key") == plan.key and summary["task"] in (self.task_family, "Wash")
        return same and folder.is_whole()

    def deps(self) -> list[luigi.Task]:
        # Luigi calls this in its main process, which so holds the folder for any forked workers.
        with contextlib.suppress(WashError):
            self._start()
        return list(super().deps())

    def run(self) -> Iterator[Phase | list[Phase]]:
        read = self._start()
        plan, corrections = read.plan, len(read.plan.correctors)
        yield read
        if plan.truth:
            yield read.other(graph.Truth)
        for last in itertools.count(1):
            judge = read.other(graph.Judge, last, corrections)
            yield judge
            if judge.checkpoint.outcome().facts["next_threshold"] is None:
                break
        links = read.other(graph.Links, last, corrections)
        ends = [links, *([read.other(graph.Measure, last, corrections)] if plan.truth else [])]
        seen: set[Phase] = set()
        phases = [phase for end in (judge, *ends) for phase in end.lineage(seen)]
        yield phases
        with explaining_storage():
            self.finish(plan, phases, links)
        release(self.task_id)

    def finish(self, plan: Plan, phases: list[Phase], links: Phase) -> None:
        folder = ResultFolder(plan.out)
        draft = folder.draft()
        read = links.other(graph.Read).checkpoint.outcome()
        tokens = links.other(graph.Count, 1, links.corrections).checkpoint.outcome()
        results.write_all(draft, plan, read, tokens, links.checkpoint.outcome())
        summary = {"task": self.task_family, "key": plan.key, **summarize(plan, phases)}
        folder.publish(draft, summary)
        terminal.result(summary, plan.out, installed().faults)

    def on_failure(self, exception: BaseException) -> str:
        release(self.task_id)
        return super().on_failure(exception)

    def _start(self) -> Phase:
        plan = self.plan()
        folder = ResultFolder(plan.out)
        with explaining_storage():
            folder.check(writes=results.file_names(plan), reads=plan.digests)
            return graph.Read.of(plan, claim(folder, self.task_id).run)


class Wash(Link):
    """Link the records, and drop the checkpoints that this result does not rest on."""

    def finish(self, plan: Plan, phases: list[Phase], links: Phase) -> None:
        super().finish(plan, phases, links)
        ResultFolder(plan.out).prune({phase.checkpoint.folder for phase in phases})


@Link.event_handler(luigi.Event.DEPENDENCY_PRESENT)
def _say_that_nothing_changed(task: Link) -> None:
    folder = ResultFolder(task.plan().out)
    if summary := folder.summary():
        terminal.result(summary, folder.place, installed().faults, unchanged=True)
