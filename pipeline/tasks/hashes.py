"""The files that a process has hashed. Two that share a run tell each other, to do that once."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

from pipeline.flow import checksums
from pipeline.planning.plan import Plan
from pipeline.storage.location import Location, known_digests

READ_FIRST = ("read", "tokenize", "index", "judge", "compare")


class Hashes(NamedTuple):
    """Each holds only for as long as its file is not touched."""

    intact_parts: set[tuple[str, str]]
    digests: dict[tuple[str, str], str]

    @classmethod
    def here(cls) -> Self:
        return cls(checksums.verified.copy(), known_digests.copy())

    def without(self, other: Self) -> Self:
        digests = dict(self.digests.items() - other.digests.items())
        return type(self)(self.intact_parts - other.intact_parts, digests)

    def adopt(self) -> None:
        checksums.verified.update(self.intact_parts)
        known_digests.update(self.digests)


def checks_of(plan: Plan) -> list[Callable[[], None]]:
    """Return functions that hash ahead of time the files that an addition will read or replace."""
    assert plan.saved is not None
    tables = (partial(_hash, plan.out / name) for name in plan.folder.digests())
    by_phase = plan.saved.model.checkpoints[-1]
    kept = dict.fromkeys([*filter(None, map(by_phase.get, READ_FIRST)), *by_phase.values()])
    return [*(partial(_check, plan.folder.work / name) for name in kept), *tables]


def _hash(table: Location) -> None:
    with contextlib.suppress(OSError):  # Whoever needs the file will report that.
        table.digest()


def _check(checkpoint: Location) -> None:
    with contextlib.suppress(OSError):
        for part in (checkpoint / "*" / "*.arrow").matches():
            checksums.is_intact(part, part.mapped())
