"""The nodes of the graph. A node is a function call that is made later.

Its arguments may be other nodes, and are then replaced by what those return. A phase's checkpoint
is named after its arguments, so it is never reused after anything upstream of it has changed.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NoReturn, TypeVar, get_type_hints

from pydantic import BaseModel

from pipeline.api import Plugin, Work
from pipeline.errors import WashError
from pipeline.fingerprints import class_fingerprint, core_fingerprint, fingerprint
from pipeline.flow.flow import Flow
from pipeline.phases.fit import Fitted
from pipeline.planning.plan import Choice, Plan
from pipeline.protocols.outcomes import Outcome
from pipeline.reading.sources import Source
from pipeline.storage.location import Location
from pipeline.workspace.checkpoints import Checkpoint
from pipeline.workspace.previous_run import PreviousRun

R = TypeVar("R", covariant=True)
T = TypeVar("T", bound=Outcome, covariant=True)


@dataclass(frozen=True)
class Inputs:
    """An argument that becomes a `Work`, with these phases' outcomes as its data sets."""

    phases: Mapping[str, Phase[Outcome]]
    round: int = 1
    clean_sources: bool = False
    rescores: bool = True

    def plus(self, **phases: Phase[Outcome] | None) -> Inputs:
        added = {name: phase for name, phase in phases.items() if phase}
        return replace(self, phases={**self.phases, **added})

    def work(self, flow: Flow) -> Work:
        outcomes = {name: phase.outcome() for name, phase in self.phases.items()}
        others = {name: value for name, value in vars(self).items() if name != "phases"}
        return Work(**vars(flow), inputs=outcomes, **others)


class Call(Generic[R]):
    """A function with its arguments.

    For a phase, `named_after` names the checkpoint in place of the arguments, and `checks_input`
    says that a `Mistake` in it leaves the result folder as it was before the run.
    """

    def __init__(
        self,
        function: Callable[..., R],
        *arguments: object,
        named_after: Sequence[object] | None = None,
        checks_input: bool = False,
    ) -> None:
        self.function, self.arguments, self.checks_input = function, arguments, checks_input
        self.named_after = arguments if named_after is None else named_after

    def needs(self) -> list[Phase[Outcome]]:
        """Return the phases that must have run before the call can be made."""
        return self._needs

    @functools.cached_property
    def _needs(self) -> list[Phase[Outcome]]:
        return [leaf for leaf in _leaves(self.arguments) if isinstance(leaf, Phase)]

    def files(self) -> list[Location]:
        """Return the user's files that the call reads."""
        return [leaf for leaf in _leaves(self.arguments) if isinstance(leaf, Location)]

    def evaluate(self, flow: Flow) -> R:
        return self.function(*_evaluated(self.arguments, flow))


class Phase(Generic[T]):
    """A call whose outcome is kept in a checkpoint. Its first argument is its `Inputs`."""

    def __init__(self, name: str, call: Call[T], plan: Plan) -> None:
        inputs, *others = call.arguments
        assert isinstance(inputs, Inputs)
        self.name, self.call, self.plan, self.inputs = name, call, plan, inputs
        self.plugin = next((one for one in _leaves(others[:1]) if isinstance(one, Choice)), None)
        key = fingerprint(core_fingerprint(), _identity(call.named_after, plan))
        self.checkpoint = Checkpoint(plan.folder.work / f"{name.lower()}-{key}")

    def __str__(self) -> str:
        plugin = f" ({self.plugin.name})" if self.plugin else ""
        round = f", round {self.inputs.round}" if self.inputs.round > 1 else ""
        return self.name + plugin + round

    def in_place_of(self, other: Phase[Outcome]) -> Phase[T]:
        """Return this phase with the other's checkpoint. Both must give the same outcome."""
        twin = copy.copy(self)
        twin.checkpoint = other.checkpoint
        return twin

    def outcome(self) -> T:
        """Read what the phase returned from its checkpoint."""
        kind: type[T] = _returned_by(self.call.function)
        return self.checkpoint.outcome(kind)


class KeptPhase(Phase[T]):
    """A checkpoint that an earlier run has left. It needs nothing, and cannot be made again."""

    def __init__(self, checkpoint: Checkpoint, kind: type[T], plan: Plan) -> None:
        name = checkpoint.folder.name.partition("-")[0].title()
        super().__init__(name, Call(self._lost, Inputs({})), plan)
        self.checkpoint, self.kind = checkpoint, kind

    def outcome(self) -> T:
        """Its notes and warnings were for the run that made it."""
        return replace(self.checkpoint.outcome(self.kind), notes=[], warnings=[])

    def _lost(self, work: Work) -> NoReturn:
        raise WashError(f"{self.checkpoint.folder} was removed during the run. Run again.")


def lineage(
    phases: Iterable[Phase[Outcome]], starts: Collection[Checkpoint] = ()
) -> list[Phase[Outcome]]:
    """Return these phases and all that are upstream of them, each after those that it needs.

    What is upstream of the `starts` is left out.
    """
    found: dict[Checkpoint, Phase[Outcome]] = {}

    def visit(phase: Phase[Outcome]) -> None:
        if phase.checkpoint not in found:
            for need in () if phase.checkpoint in starts else phase.call.needs():
                visit(need)
            found[phase.checkpoint] = phase

    for phase in phases:
        visit(phase)
    return list(found.values())


def still_to_ask_for(phases: Iterable[Phase[Outcome]]) -> list[Phase[Outcome]]:
    """Leave out the phases that have run, and those that another of them will ask for itself.

    Luigi would walk through all that is upstream of each.
    """
    waiting = [phase for phase in phases if not phase.checkpoint.is_whole()]
    needed = {need.checkpoint for phase in waiting for need in phase.call.needs()}
    return [phase for phase in waiting if phase.checkpoint not in needed]


@functools.cache
def _returned_by(function: Callable[..., object]) -> Any:
    return get_type_hints(function)["return"]


def _leaves(argument: object) -> Iterator[object]:
    """Yield an argument and all that it contains, without looking inside phases."""
    yield argument
    contents: Iterable[object] = ()
    match argument:
        case list() | tuple():
            contents = argument
        case dict():
            contents = argument.values()
        case Inputs():
            contents = argument.phases.values()
        case Call():
            contents = argument.arguments
        case Choice() | Source():
            contents = argument.files
    for content in contents:
        yield from _leaves(content)


def _evaluated(argument: object, flow: Flow) -> Any:
    match argument:
        case list() | tuple():
            return type(argument)(_evaluated(item, flow) for item in argument)
        case dict():
            return {key: _evaluated(item, flow) for key, item in argument.items()}
        case Inputs():
            return argument.work(flow)
        case Call():
            return argument.evaluate(flow)
        case Phase():
            return argument.outcome()
    return argument


def _identity(argument: object, plan: Plan) -> object:
    """Return JSON that stands for an argument. A file is known by its content, not its path."""
    match argument:
        case list() | tuple():
            return [_identity(item, plan) for item in argument]
        case dict():
            return _identity(list(argument.items()), plan)
        case Inputs():
            return _identity(list(vars(argument).values()), plan)
        case Call():
            return _identity(argument.named_after, plan)
        case Phase():
            return argument.checkpoint.folder.name
        case Location():
            return argument.name, plan.digests[argument.address]
        case Source():
            return argument.name, argument.readers, _identity(argument.files, plan)
        case Choice():
            return argument.model_dump(exclude={"files"}), _identity(argument.files, plan)
        case Plugin():
            return argument.name, class_fingerprint(type(argument))
        case PreviousRun():
            return argument.name
        case Fitted():
            return argument.name
        case BaseModel():
            return argument.model_dump(mode="json")
    return argument
