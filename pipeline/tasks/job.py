"""What the tasks that users name have in common: the folder, the rounds, and the ending."""

import contextlib
from collections.abc import Generator, Iterator
from typing import Any, ClassVar

import luigi

from pipeline import terminal
from pipeline.errors import Mistake, WashError, explaining_storage
from pipeline.files.checkpoints import Checkpoint
from pipeline.files.claims import claim, release
from pipeline.files.config import read_config
from pipeline.files.folder import ResultFolder, Summary
from pipeline.flow.stored import forget_shards
from pipeline.plan import Plan
from pipeline.protocols.kinds import Tuner
from pipeline.results.contents import SETTINGS
from pipeline.results.writing import write_table
from pipeline.settings import Layer
from pipeline.storage.place import Place
from pipeline.tasks import graph
from pipeline.tasks.base import Phase
from pipeline.tasks.finishing import Verdicts
from pipeline.tasks.processes import needs_its_own_process, run_apart, workers_share_the_run
from pipeline.tasks.request import Request

Steps = Iterator[Phase | list[Phase]]


class Job(Request):
    """Holds the result folder while its steps run."""

    may_run_apart: ClassVar[bool] = True  # whether all that it gives is in its files

    def steps(self, read: Phase) -> Steps:
        raise NotImplementedError

    def writes(self, plan: Plan) -> list[str]:
        return []

    def is_done(self, plan: Plan, summary: Summary) -> bool:
        """Whether the summary is that of exactly this input and these settings."""
        raise NotImplementedError

    def show(self, plan: Plan, summary: Summary, unchanged: bool = False) -> None:
        """Tell the user what has come of the task."""

    def complete(self) -> bool:
        try:
            plan = self.plan()
            return self.is_done(plan, plan.folder.summary() or {}) and plan.folder.is_whole()
        except (WashError, OSError):
            return False  # `run` reports it: Luigi would add a traceback here

    def deps(self) -> list[luigi.Task]:
        # Luigi calls this in its main process, which so holds the folder for its forked workers.
        if workers_share_the_run():
            with contextlib.suppress(WashError):
                self.start()
        return list(super().deps())

    def run(self) -> Steps:
        if self.may_run_apart and needs_its_own_process():
            run_apart(self)
            return
        read = self.start()
        with explaining_storage():
            yield read
            yield from self.steps(read)
        self.end()

    def on_failure(self, exception: BaseException) -> str:
        self.end()
        return super().on_failure(exception)

    def start(self) -> Phase:
        plan = self.plan()
        with explaining_storage():
            self.check(plan)
            return graph.Read.of(plan, claim(plan.folder, self.task_id).run)

    def check(self, plan: Plan) -> None:
        plan.folder.check(self.writes(plan))

    def end(self) -> None:
        forget_shards()
        release(self.task_id)

    def earlier_settings(self) -> Layer:
        """Those of the result that the folder holds."""
        out = Place.of(self.out) if self.out else Job(**self.flags()).plan().out
        if not (summary := ResultFolder(out).summary()) or SETTINGS not in summary["files"]:
            if not (self.data or self.config or self.parms or self.settings):
                raise Mistake(f"{out} holds no result. Give --out that of a Wash, or pass --data.")
            return {}
        # Left to be found again, so that the same checkpoints serve. The verdicts are in the past.
        again = {*summary["discovered"], "verdicts", "truth"}
        written = {**read_config(out / SETTINGS), **summary.get("overruled", {})}
        return {key: value for key, value in written.items() if key not in again}

    def tuned(self, read: Phase, more: list[Phase]) -> Generator[Phase, object, Phase]:
        """The Read of the plan that the method's tuner comes to. Its phase is added to `more`."""
        asked = read.plan
        if not asked.tuner or not issubclass(tuner := asked.tuner.plugin_class, Tuner):
            return read
        teacher = graph.Read.of(self.plan({"method": tuner.teacher}), read.run_name)
        taught = yield from _rounds(teacher)
        more.append(tune := read.other(graph.Tune, taught.round, teacher_json=teacher.plan_json))
        yield tune
        found = tune.checkpoint.outcome().facts["settings"]
        return graph.Read.of(self.plan({"correctors": []}, found), read.run_name)

    def matched(self, read: Phase, more: list[Phase]) -> Generator[Phase, object, graph.Judge]:
        """The last judge, under a plan that has the verdicts. Phases aside are added to `more`."""
        read = yield from self.tuned(read, more)
        return (yield from _rounds((yield from self.decided(read, more))))

    def decided(self, read: Phase, more: list[Phase]) -> Generator[Phase, object, Phase]:
        """The Read of a plan that has the verdicts. Their phase is added to `more`."""
        plan = read.plan
        if plan.workbook or plan.pasts_with_verdicts:
            more.append(verdicts := read.other(Verdicts, 1, len(plan.correctors)))
            yield verdicts
            decisions = list(map(tuple, verdicts.checkpoint.outcome().facts["decisions"]))
            read = graph.Read.of(plan.model_copy(update={"decisions": decisions}), read.run_name)
        return read


class Addition(Job):
    """A task whose one table may stand beside those of a Wash of the same input."""

    table: str

    def key(self, plan: Plan) -> str:
        return plan.key

    def output(self) -> luigi.LocalTarget:
        plan = self.plan()
        return luigi.LocalTarget((plan.out / self.writes(plan)[0]).address)

    def writes(self, plan: Plan) -> list[str]:
        return [f"{self.table}.{plan.settings.format}"]

    def is_done(self, plan: Plan, summary: Summary) -> bool:
        return bool(summary.get(self.table, {}).get("key") == self.key(plan))

    def check(self, plan: Plan) -> None:
        super().check(plan)
        summary = plan.folder.summary() or {}
        if "task" in summary and summary["input"] != plan.input_key:
            raise Mistake(
                f"{plan.out} holds the result of another input. Wash this one, or change --out."
            )

    def add(self, plan: Plan, phase: Phase) -> Summary:
        """Publish a phase's rows as the table."""
        rows = phase.checkpoint.outcome().rows
        assert rows is not None
        write_table(plan.folder.draft(), self.table, rows.tables(), rows.size, plan.settings)
        return self.publish(plan, rows=rows.size)

    def publish(self, plan: Plan, **facts: Any) -> Summary:
        """Add the table that is in the draft."""
        folder, summary = plan.folder, plan.folder.summary() or {}
        summary = summary if summary.get("input") == plan.input_key else {"input": plan.input_key}
        kept = [name for name in summary.get("files", []) if not name.startswith(f"{self.table}.")]
        summary[self.table] = {"key": self.key(plan), **facts}
        for note in folder.publishing_notes(kept):
            terminal.note(note)
        folder.publish(summary, kept)
        folder.tidy(lambda checkpoint: not _is_of_another_input(Checkpoint(checkpoint), plan))
        return summary


def _is_of_another_input(checkpoint: Checkpoint, plan: Plan) -> bool:
    """Such a checkpoint may hold records that have since been erased."""
    return checkpoint.is_whole() and checkpoint.manifest().get("input") != plan.input_key


def _rounds(read: Phase) -> Generator[Phase, object, graph.Judge]:
    """Run round after round, and return the last judge."""
    judge = read.other(graph.Judge, 1, len(read.plan.correctors))
    yield judge
    while judge.checkpoint.outcome().facts["next_threshold"] is not None:
        judge = read.other(graph.Judge, judge.round + 1, judge.corrections)
        yield judge
    return judge


@Job.event_handler(luigi.Event.DEPENDENCY_PRESENT)
def _say_that_nothing_changed(task: Job) -> None:
    plan = task.plan()
    if summary := plan.folder.summary():
        task.show(plan, summary, unchanged=True)
