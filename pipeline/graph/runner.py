"""Runs phases. Luigi's tasks call `run_phases`; everything else can use `run_in_process`."""

import contextlib
import tempfile
import time
from collections.abc import Generator, Iterator, Sequence
from functools import partial

from pipeline.engines import engine_for
from pipeline.engines.local import LocalEngine
from pipeline.flow.cache import forget_idle_shards
from pipeline.flow.copies import page_out_copies
from pipeline.flow.flow import Engine, Flow, Progress
from pipeline.graph.calls import Call, Phase, R, T, lineage
from pipeline.planning.plan import Plan
from pipeline.protocols.outcomes import Outcome
from pipeline.storage.location import Location

PHASES_THAT_SHARDS_ARE_KEPT = 3  # What one round looks up, the next mostly wants again.


def run_phases(phases: Sequence[Phase[Outcome]], run: str, progress: Progress) -> None:
    """Run the first phase, and in the same jobs the others, whose failures are left for later."""
    first, *others = phases
    engine = engine_for(first.plan)

    def accompany(phase: Phase[Outcome]) -> None:
        with contextlib.suppress(Exception):  # It fails again, under its own name, in its turn.
            run_phase(phase, engine, run)

    companions = (partial(accompany, phase) for phase in others)
    engine.together([partial(run_phase, first, engine, run, progress), *companions])


def run_phase(
    phase: Phase[Outcome], engine: Engine, run: str = "", progress: Progress = Flow.progress
) -> None:
    """Run one phase whose needs are met, and commit its checkpoint."""
    plan, started = phase.plan, time.perf_counter()
    phase.checkpoint.begin()
    if "scope" not in phase.inputs.phases:  # Work on a few records needs no room made for it.
        forget_idle_shards(PHASES_THAT_SHARDS_ARE_KEPT)
        page_out_copies()

    flow = Flow(engine, phase.checkpoint.folder, plan.settings.parts, progress)
    outcome = phase.call.evaluate(flow)
    plan.check_unchanged(phase.call.files())
    seconds = time.perf_counter() - started
    about = {"run": run, "input": plan.input_key, "engine": str(engine), "seconds": seconds}
    phase.checkpoint.commit(outcome, **about)


def run_in_process(goal: Phase[T]) -> T:
    """Run whatever is not checkpointed yet, up to and including `goal`, and return its outcome."""
    for phase in lineage([goal]):
        if not phase.checkpoint.is_whole():
            run_phase(phase, engine_for(phase.plan))
    return goal.outcome()


def follow(steps: Generator[list[Phase[Outcome]], object, R]) -> R:
    """Run in this process all that a generator of `control.py` yields, and return its graph."""
    try:
        while True:
            for phase in next(steps):
                run_in_process(phase)
    except StopIteration as finished:
        graph: R = finished.value
        return graph


def if_checkpointed(steps: Generator[list[Phase[Outcome]], object, R]) -> R | None:
    """Like `follow`, but return None as soon as any phase would have to run."""
    try:
        while all(phase.checkpoint.is_whole() for phase in next(steps)):
            pass
    except StopIteration as finished:
        graph: R = finished.value
        return graph
    return None


@contextlib.contextmanager
def evaluated(call: Call[R], plan: Plan) -> Iterator[R]:
    """Make a call that keeps no checkpoint, such as a look-up, on this machine.

    Its needs must have run. Any data set that it saves lasts until the block ends.
    """
    with tempfile.TemporaryDirectory(prefix="dwm-") as scratch:
        yield call.evaluate(Flow(LocalEngine(plan.settings.memory), Location.of(scratch)))


@contextlib.contextmanager
def scratch_flow(plan: Plan) -> Iterator[Flow]:
    """Give the plan's engine for jobs that belong to no phase. The folder must be claimed."""
    (folder := plan.folder.scratch).create()
    try:
        yield Flow(engine_for(plan), folder, plan.settings.parts)
    finally:
        with contextlib.suppress(OSError):  # The next run that finishes removes it.
            folder.remove()
