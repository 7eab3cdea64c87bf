"""Two processes that run the phases of an addition to a large local result, each on half the cores.

Those phases are many short steps, between which threads would only hand the interpreter's lock to
and fro. A whole run's steps are long, and running two at once would take more memory.
"""

import importlib
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from pipeline.engines.local import LocalEngine
from pipeline.fingerprints import class_fingerprint, core_fingerprint
from pipeline.flow.flow import Progress
from pipeline.graph.calls import Phase, lineage
from pipeline.graph.runner import run_phase
from pipeline.phases.matching.block import block, index
from pipeline.planning.plan import Plan
from pipeline.protocols.outcomes import Outcome
from pipeline.tasks.assistant import take_assistant
from pipeline.tasks.hashes import checks_of
from pipeline.tasks.sharing import Chore, SharedChores
from pipeline.workspace.checkpoints import Checkpoint

LEAST_RECORDS = 200_000  # With fewer, an addition is nearly over before the assistant has started.
LEAST_MEMORY = 2**30
NEEDED_LATER = ("numpy.ma", "llvmlite.binding", "pyarrow.compute", "xlsxwriter")  # slow to import
T = TypeVar("T")


def is_for_a_team(plan: Plan) -> bool:
    """On a cluster, the phases that are ready share its jobs instead."""
    settings = plan.settings
    only_adds = plan.additions and not plan.removals
    is_large = plan.saved and plan.saved.run.size >= LEAST_RECORDS
    has_room = settings.memory >= LEAST_MEMORY and LocalEngine(settings.memory).cores > 1
    is_local = settings.backend == "local" and plan.out.is_local
    return bool(only_adds and is_large and has_room and is_local)


class Team:
    def __init__(self, plan: Plan, run: str) -> None:
        whole = LocalEngine(plan.settings.memory)
        self._engine, self._run = LocalEngine(whole.memory // 2, max(1, whole.cores // 2)), run
        self._chores: dict[Checkpoint, Chore] = {}
        self.urgency = Counter[Checkpoint]()  # how many phases must follow each, one after another
        self._assistant = take_assistant()
        imports = [Chore(partial(_import, name)) for name in NEEDED_LATER]
        spare = [*imports, *map(Chore, checks_of(plan))]
        self._shared = SharedChores(self._assistant, partial(_code, plan), spare)

    def offer(self, step: Sequence[Phase[Outcome]]) -> bool:
        """Share the phases of the next step, or return False if it blocks all records afresh."""
        phases = [one for one in lineage(step) if not one.checkpoint.is_whole()]
        if any(phase.call.function in (index, block) for phase in phases):
            return False
        for phase in phases:
            needs = (self._chores.get(need.checkpoint) for need in phase.call.needs())
            function = partial(run_phase, phase, self._engine, self._run)
            self._chores.setdefault(phase.checkpoint, Chore(function, list(filter(None, needs))))
        for phase in reversed(phases):
            after = self.urgency[phase.checkpoint] + 1
            self.urgency |= Counter({need.checkpoint: after for need in phase.call.needs()})
        # A mistake in the input must come first, and only this process may be able to read it.
        offered = [phase.checkpoint for phase in phases if not phase.call.checks_input]
        offered.sort(key=self.urgency.__getitem__, reverse=True)
        self._shared.offer([self._chores[checkpoint] for checkpoint in offered])
        return True

    def run(self, phase: Phase[Outcome], progress: Progress) -> None:
        def here() -> None:
            if not phase.checkpoint.is_whole():  # The assistant may have died just after it.
                run_phase(phase, self._engine, self._run, progress)

        self._shared.finish(self._chores[phase.checkpoint], here)

    def write(self, writings: Sequence[Callable[[], T]]) -> list[T]:
        """Call the functions that write the result, which are the last to be shared."""
        answers = self._shared.each(writings)
        self._assistant.dismiss()
        return answers

    def end(self) -> None:
        """Once this returns, the assistant writes nothing more."""
        self._shared.close()
        self._assistant.end()


def _import(module: str) -> None:
    importlib.import_module(module)


def _code(plan: Plan) -> list[str]:
    """The files may have been upgraded since this process imported them."""
    return [core_fingerprint(), *(class_fingerprint(one.plugin_class) for one in plan.choices)]
