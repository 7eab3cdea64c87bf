"""The tasks that users name: Link and Wash."""

import contextlib
from collections.abc import Generator, Iterator

import luigi

from pipeline import terminal
from pipeline.errors import WashError, explaining_storage
from pipeline.files import results
from pipeline.files.claims import claim, release
from pipeline.files.folder import LINKS, ResultFolder
from pipeline.files.place import Place
from pipeline.flow.stored import forget_shards
from pipeline.plan import Plan
from pipeline.protocols.kinds import Tuner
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
        asked = read.plan
        ends: list[Phase] = []
        yield read
        if asked.truth:
            yield read.other(graph.Truth)
        if asked.tuner and issubclass(tuner := asked.tuner.plugin_class, Tuner):
            teacher = graph.Read.of(self.plan({"method": tuner.teacher}), read.run_name)
            taught = yield from _rounds(teacher)
            tune = read.other(graph.Tune, taught.round, teacher_json=teacher.plan_json)
            yield tune
            ends.append(tune)
            tuned = self.plan({"correctors": []}, tune.checkpoint.outcome().facts["settings"])
            read = graph.Read.of(tuned, read.run_name)
        judge = yield from _rounds(read)
        extras = {graph.Measure: asked.truth, graph.NamePairs: asked.settings.pairs}
        wanted: list[type[Phase]] = [graph.Links, *filter(extras.get, extras)]
        ends += [judge, *(judge.other(kind, judge.round, judge.corrections) for kind in wanted)]
        seen: set[Place] = set()
        phases = [phase for end in ends for phase in end.lineage(seen)]
        yield phases
        with explaining_storage():
            self.finish(asked, judge, phases)
        release(self.task_id)

    def finish(self, asked: Plan, judge: graph.Judge, phases: list[Phase]) -> None:
        folder = ResultFolder(asked.out)
        draft = folder.draft()
        outcomes = {type(phase).__name__: phase.checkpoint.outcome() for phase in phases}
        outcomes["Count"] = judge.needs()["tokens"].checkpoint.outcome()
        results.write_all(draft, judge.plan, outcomes)
        forget_shards()
        summary = {"task": self.task_family, "key": asked.key, **summarize(judge, phases)}
        folder.publish(draft, summary)
        terminal.result(summary, asked.out, installed().faults)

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

    def finish(self, asked: Plan, judge: graph.Judge, phases: list[Phase]) -> None:
        super().finish(asked, judge, phases)
        ResultFolder(asked.out).prune({phase.checkpoint.folder for phase in phases})


def _rounds(read: Phase) -> Generator[Phase, object, graph.Judge]:
    """Run round after round, and return the last judge."""
    judge = read.other(graph.Judge, 1, len(read.plan.correctors))
    yield judge
    while judge.checkpoint.outcome().facts["next_threshold"] is not None:
        judge = read.other(graph.Judge, judge.round + 1, judge.corrections)
        yield judge
    return judge


@Link.event_handler(luigi.Event.DEPENDENCY_PRESENT)
def _say_that_nothing_changed(task: Link) -> None:
    folder = ResultFolder(task.plan().out)
    if summary := folder.summary():
        terminal.result(summary, folder.place, installed().faults, unchanged=True)
