"""Gives each phase of the graph a Luigi task, named after it, whose target is its checkpoint."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing
from collections.abc import Callable
from typing import Any

import luigi

from pipeline import terminal
from pipeline.engines import engine_for
from pipeline.errors import Mistake, explaining_storage
from pipeline.flow.cache import forget_shards
from pipeline.flow.flow import Progress
from pipeline.graph.calls import Phase, lineage, still_to_ask_for
from pipeline.graph.control import Steps
from pipeline.graph.declarations import PHASE_NAMES, Graph
from pipeline.graph.runner import run_phases
from pipeline.protocols.outcomes import Outcome
from pipeline.tasks.assistant import end_any_started_ahead
from pipeline.tasks.base import Task
from pipeline.tasks.processes import will_fork
from pipeline.tasks.team import Team, is_for_a_team
from pipeline.workspace.checkpoints import Checkpoint
from pipeline.workspace.claims import release

Phases = list[Phase[Outcome]]
RUNS: dict[str, Run] = {}  # those that are under way in this process, by name


class Run:
    """One run of a task that a user has named, from its claim on the folder to its end."""

    def __init__(
        self, graph: Graph, steps: Callable[[Graph], Steps[Graph]], at_end: Callable[[], None]
    ) -> None:
        self.graph, self.steps, self.at_end = graph, steps, at_end
        self._course, self._step = steps(graph), Phases()
        self.phases: dict[str, Phase[Outcome]] = {}  # by the names of their checkpoints
        self.tasks: dict[str, PhaseTask] = {}  # Luigi is slow to find a task by its parameters.
        self.team: Team | None = None
        if will_fork():
            for name in PHASE_NAMES:
                _task_class(name)  # Luigi finds the class of a worker's task by its name.
        elif is_for_a_team(graph.plan):
            with contextlib.suppress(OSError):  # The system may allow no further process.
                self.team = Team(graph.plan, graph.run)
        end_any_started_ahead()
        RUNS[graph.run] = self

    def next_tasks(self) -> list[PhaseTask]:
        """Go on to the first step that is not done. After the last, raise `StopIteration`."""
        try:
            while not (waiting := still_to_ask_for(self._step)):
                self._step = next(self._course)
                if self.team and not self.team.offer(self._step):
                    self._go_on_alone()
        except BaseException:  # The generator has ended, but after Ctrl-C the task may run again.
            self._course = self.steps(self.graph)
            raise
        return list(map(self.task, waiting))

    def task(self, phase: Phase[Outcome]) -> PhaseTask:
        checkpoint = phase.checkpoint.folder.name
        if checkpoint not in self.tasks:
            self.phases.setdefault(checkpoint, phase)
            where = {"out": str(phase.plan.out), "run_name": self.graph.run}
            kind, round = _task_class(phase.name), phase.inputs.round
            self.tasks[checkpoint] = kind(**where, round=round, checkpoint=checkpoint)
        return self.tasks[checkpoint]

    def phase(self, checkpoint: str) -> Phase[Outcome]:
        """Find a phase. One that a forked worker has asked for is found by retracing its steps."""
        steps = self.steps(self.graph)
        while checkpoint not in self.phases:
            self.phases |= {one.checkpoint.folder.name: one for one in lineage(next(steps))}
        return self.phases[checkpoint]

    def run(self, phase: Phase[Outcome], progress: Progress) -> None:
        if self.team:
            self.team.run(phase, progress)
        elif not phase.checkpoint.is_whole():  # It may have run as a companion.
            run_phases([phase, *self.companions(phase)], self.graph.run, progress)

    def companions(self, phase: Phase[Outcome]) -> Phases:
        """Return the other phases that are ready, if sharing a cluster's jobs with them is safe.

        Forked workers might choose the same ones, and a mistake in the input must come first.
        """
        is_local = phase.plan.settings.backend == "local"
        if is_local or phase.call.checks_input or multiprocessing.parent_process():
            return []
        is_whole = functools.cache(Checkpoint.is_whole)
        return [
            other
            for other in self.phases.values()
            if other.plan == phase.plan
            and other.checkpoint != phase.checkpoint
            and not (other.call.checks_input or is_whole(other.checkpoint))
            and all(is_whole(need.checkpoint) for need in other.call.needs())
        ]

    def end(self, undo: bool = False) -> None:
        self._go_on_alone()
        forget_shards()
        release(self.graph.run, undo)
        RUNS.pop(self.graph.run, None)
        self.at_end()

    def _go_on_alone(self) -> None:
        if self.team:
            self.team.end()
        self.team = None


class CheckpointTarget(luigi.Target):
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint

    def exists(self) -> bool:
        return self.checkpoint.is_whole()

    def __str__(self) -> str:
        return self.checkpoint.folder.address


class PhaseTask(Task):
    out: luigi.Parameter[str] = luigi.Parameter()
    # It is new each time, so that luigid never waits for a run that was killed.
    run_name: luigi.Parameter[str] = luigi.Parameter()
    round: luigi.IntParameter = luigi.IntParameter()
    checkpoint: luigi.Parameter[str] = luigi.Parameter()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.owner = RUNS[self.run_name]
        self.phase = self.owner.phase(self.checkpoint)
        if self.owner.team:
            self.priority = self.owner.team.urgency[self.phase.checkpoint]

    def requires(self) -> list[PhaseTask]:
        return list(map(self.owner.task, self.phase.call.needs()))

    def output(self) -> CheckpointTarget:
        return CheckpointTarget(self.phase.checkpoint)

    @explaining_storage()
    def run(self) -> None:
        reporter: Any = self  # Luigi adds the methods that talk to luigid while a task runs.
        if self.phase.plan.settings.backend != "local":
            _announce(str(engine_for(self.phase.plan)), self.run_name)
        with terminal.working(str(self.phase)) as show:

            def progress(share: float) -> None:
                show(share)
                reporter.set_progress_percentage(int(100 * share))

            self.owner.run(self.phase, progress)
        status, seconds = self.phase.outcome().status, self.phase.checkpoint.manifest()["seconds"]
        reporter.set_status_message(status)
        terminal.finished(str(self.phase), status, seconds)

    def on_failure(self, exception: BaseException) -> str:
        with contextlib.suppress(OSError):  # Storage that failed the phase may fail this too.
            self.phase.checkpoint.folder.remove()
        self.owner.end(undo=self.phase.call.checks_input and isinstance(exception, Mistake))
        return super().on_failure(exception)


@functools.cache
def _task_class(name: str) -> type[PhaseTask]:
    return type(name, (PhaseTask,), {"__module__": __name__})


@functools.lru_cache(maxsize=1)
def _announce(engine: str, run_name: str) -> None:
    """The cache lets this be said once in each run."""
    terminal.note(f"Running on {engine}.")
