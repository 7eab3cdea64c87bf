"""What all of our tasks share: how they fail, and how a phase is named, run and kept."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import logging
import sys
import time
from collections.abc import Iterator
from typing import Any, ClassVar, Self, TypeVar

import luigi
import polars as pl
from luigi.parameter import ParameterVisibility
from luigi.rpc import RPCError

from pipeline import terminal
from pipeline.engines import engine_for
from pipeline.errors import Mistake, WashError, explaining_storage
from pipeline.files.checkpoints import Checkpoint
from pipeline.files.claims import release
from pipeline.fingerprints import fingerprint, package_fingerprint
from pipeline.flow.stored import forget_shards
from pipeline.flow.work import Engine, Outcome, Work
from pipeline.plan import Choice, Plan
from pipeline.storage.place import Place
from pipeline.tasks.defaults import quiet_interrupt

P = TypeVar("P", bound="Phase")
ALREADY_SHOWN = "dwm_already_shown"  # marks a failure that another process has told the user about


class Task(luigi.Task):
    """Tells the user about a failure in our words, and hands it to `pipeline.wash`."""

    task_namespace = "dwm"  # so that a user's own `Read` or `Count` stays unambiguous
    last_failure: ClassVar[BaseException | None] = None

    @classmethod
    @functools.cache
    def get_params(cls) -> list[tuple[str, Any]]:
        """Luigi would search the class again for each of the many tasks that a run names."""
        return list(super().get_params())

    def on_failure(self, exception: BaseException) -> str:
        Task.last_failure = exception
        if not getattr(exception, ALREADY_SHOWN, False):
            terminal.failure(exception)
        return str(exception if _is_explained(exception) else super().on_failure(exception))


@Task.event_handler(luigi.Event.PROCESS_FAILURE)
def _say_that_a_worker_died(task: Task, reason: str) -> None:
    terminal.failure(WashError(f"A worker process died, perhaps for lack of memory. {reason}."))


def _is_explained(exception: BaseException | None) -> bool:
    return isinstance(exception, WashError)


def _without_our_tracebacks(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, RPCError) and sys.excepthook is quiet_interrupt:
        if record.levelno >= logging.ERROR:
            terminal.failure(WashError("luigid does not answer. Start it, or name no scheduler."))
        return False
    return not _is_explained(error)


logging.getLogger("luigi-interface").addFilter(_without_our_tracebacks)


class CheckpointTarget(luigi.Target):
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint

    def exists(self) -> bool:
        return self.checkpoint.is_whole()

    def __str__(self) -> str:
        return self.checkpoint.folder.address


class Phase(Task):
    """One phase of one round, whose checkpoint is named after everything upstream of it."""

    out: luigi.Parameter[str] = luigi.Parameter()
    # New each time, so that luigid never waits for a killed run.
    run_name: luigi.Parameter[str] = luigi.Parameter()
    plan_json: luigi.Parameter[str] = luigi.Parameter(visibility=ParameterVisibility.HIDDEN)
    round: luigi.IntParameter = luigi.IntParameter(default=1)
    # How many correctors the tokens have been through.
    corrections: luigi.IntParameter = luigi.IntParameter(default=0)

    checks_input: ClassVar[bool] = False
    fits: ClassVar[bool] = True  # whether its plugin's `fit` comes first

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Luigi leaves hidden parameters out of a task's id, but one run may have several plans.
        self.task_id += fingerprint(self.plan_json)[:6]

    def __repr__(self) -> str:
        return f"{self.task_family}(out={self.out}, round={self.round})"  # without the whole plan

    def needs(self) -> dict[str, Phase]:
        """The phases whose results this one may see, under the names that it knows them by."""
        return {}

    def choice(self) -> Choice | None:
        """The plugin that does the work."""
        return None

    def recipe(self) -> object:
        """The settings, other than the plugin's, that the result depends on."""
        return None

    def files(self) -> list[Place]:
        choice = self.choice()
        return choice.files if choice else []

    def keeps(self) -> Phase | None:
        """A phase whose rows stay mapped, since they will be looked up again soon."""
        return self.requires().get("prepared")

    def perform(self, work: Work) -> Outcome:
        raise NotImplementedError

    def requires(self) -> dict[str, Phase]:
        choice = self.choice()
        if self.fits and choice and choice.plugin_class.defines("fit"):
            return {
                **self.needs(),
                "model": self.other(Fit, self.round, self.corrections, phase=type(self)),
            }
        return self.needs()

    def output(self) -> CheckpointTarget:
        return CheckpointTarget(self.checkpoint)

    @explaining_storage()
    def run(self) -> None:
        reporter: Any = self  # Luigi adds the methods that talk to luigid while a task runs
        engine = engine_of(self.plan, self.run_name)
        started = time.perf_counter()
        self.checkpoint.begin()
        with terminal.working(self.label) as show:

            def progress(share: float) -> None:
                show(share)
                reporter.set_progress_percentage(int(100 * share))

            work = self.work(engine, self.checkpoint.folder)
            kept = self.keeps()
            forget_shards(kept.checkpoint.outcome().rows if kept else None)
            outcome = self.perform(dataclasses.replace(work, progress=progress))
        for file in self.files():
            if file.digest() != self.plan.digests[file.address]:
                raise Mistake(f"{file} changed during the run. Run again when it is finished.")
        seconds = time.perf_counter() - started
        about = {"run": self.run_name, "input": self.plan.input_key, "engine": str(engine)}
        self.checkpoint.commit(outcome, **about, seconds=seconds)
        reporter.set_status_message(terminal.describe(outcome.facts))
        terminal.finished(self.label, outcome.facts, seconds)

    def on_failure(self, exception: BaseException) -> str:
        forget_shards()
        with contextlib.suppress(OSError):  # storage that failed the phase may fail this too
            self.checkpoint.folder.remove()
        release(self.run_name, undo=self.checks_input and isinstance(exception, Mistake))
        return super().on_failure(exception)

    @property
    def plan(self) -> Plan:
        return _parsed(self.plan_json)

    @property
    def label(self) -> str:
        choice = self.choice()
        words = [type(self).__name__, *([f"({choice.name})"] if choice else [])]
        return " ".join(words) + (f", round {self.round}" if self.round > 1 else "")

    @functools.cached_property
    def checkpoint(self) -> Checkpoint:
        choice, name = self.choice(), type(self).__name__.lower()
        key = fingerprint(
            [package_fingerprint("pipeline"), pl.__version__, self.round],
            choice and choice.model_dump(exclude={"files"}),
            self.recipe(),
            [self.plan.digests[file.address] for file in self.files()],
            {need: phase.checkpoint.folder.name for need, phase in self.requires().items()},
        )
        return Checkpoint(self.plan.folder.work / f"{name}-{key}")

    def work(self, engine: Engine, folder: Place) -> Work:
        inputs = {name: phase.checkpoint.outcome() for name, phase in self.requires().items()}
        given = self.plan.settings
        return Work(
            engine, folder, inputs, self.round, given.parts, clean_sources=given.clean_sources
        )

    def plugin(self, work: Work) -> Any:
        choice = self.choice()
        assert choice is not None
        return choice.build(work.inputs["model"].facts["model"] if "model" in work.inputs else None)

    @classmethod
    def of(cls, plan: Plan, run_name: str) -> Self:
        return cls(out=str(plan.out), run_name=run_name, plan_json=plan.model_dump_json())

    def other(self, kind: type[P], round: int = 1, corrections: int = 0, **more: Any) -> P:
        """Another phase of the same run."""
        run: dict[str, Any] = {
            "out": self.out,
            "run_name": self.run_name,
            "plan_json": self.plan_json,
        }
        return kind(**run, round=round, corrections=corrections, **more)

    def then(self, kind: type[P]) -> P:
        """Another phase of the same round."""
        return self.other(kind, self.round, self.corrections)

    def lineage(self, seen: set[Place]) -> Iterator[Phase]:
        """This phase and all before it that are not in `seen`, each after those that it needs."""
        if self.checkpoint.folder not in seen:
            seen.add(self.checkpoint.folder)
            for phase in self.requires().values():
                yield from phase.lineage(seen)
            yield self


class Fit(Phase):
    """What a plugin learns before its phase, from the inputs of that phase."""

    phase: luigi.TaskParameter[Phase] = luigi.TaskParameter()

    @property
    def fitted(self) -> Phase:
        return self.then(self.phase)

    def requires(self) -> dict[str, Phase]:
        return self.fitted.needs()

    def choice(self) -> Choice | None:
        return self.fitted.choice()

    def recipe(self) -> object:
        return self.fitted.recipe()

    def perform(self, work: Work) -> Outcome:
        return Outcome(None, {"model": self.plugin(work).fit(work)})


@functools.lru_cache(maxsize=8)
def _parsed(plan_json: str) -> Plan:
    return Plan.model_validate_json(plan_json)


def engine_of(plan: Plan, run_name: str) -> Engine:
    """The plan's engine. The user is told once a run, if it is not the local one."""
    engine = engine_for(plan)
    if plan.settings.backend != "local":
        _announce(str(engine), run_name)
    return engine


@functools.lru_cache(maxsize=1)
def _announce(engine: str, run_name: str) -> None:
    terminal.note(f"Running on {engine}.")
