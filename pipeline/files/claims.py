"""One run at a time in a result folder. The system drops the lock of a run that is killed."""

import contextlib
import itertools
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.errors import Mistake
from pipeline.files.checkpoints import Checkpoint
from pipeline.files.folder import LOCK, ResultFolder
from pipeline.files.place import Place


@dataclass(frozen=True)
class Claim:
    folder: ResultFolder
    owner: str
    run: str
    lock: FileLock
    process: int
    created: list[Place]  # what did not exist before, innermost first


_claims: dict[ResultFolder, Claim] = {}


def claim(folder: ResultFolder, owner: str) -> Claim:
    """Take the folder and start a run in it, unless this owner already has."""
    if folder in _claims and _claims[folder].owner == owner:
        return _claims[folder]
    path = Path((folder.work / LOCK).address)
    ancestors = map(Place.of, [path, *path.parents])
    created = list(itertools.takewhile(lambda place: not place.exists(), ancestors))
    folder.place.create()
    path.parent.mkdir(mode=0o700, exist_ok=True)  # checkpoints hold records
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise Mistake(
            f"{folder.place} is in use by another run. Wait for it to end, or change --out."
        ) from None
    _claims[folder] = Claim(folder, owner, secrets.token_hex(4), lock, os.getpid(), created)
    return _claims[folder]


def release(owner_or_run: str, undo: bool = False) -> None:
    """End the run and, with `undo`, remove all that it has added."""
    for held in [held for held in _claims.values() if owner_or_run in (held.owner, held.run)]:
        if undo:
            _undo(held)
        if held.process == os.getpid():  # a forked worker only borrows the claim
            del _claims[held.folder]
            held.lock.release()


def _undo(held: Claim) -> None:
    for checkpoint in held.folder.our_work():
        with contextlib.suppress(FileNotFoundError, ValueError):
            if Checkpoint(checkpoint).manifest()["run"] == held.run:
                checkpoint.remove()
    for place in held.created:
        if not (place.is_folder() and place.children()):
            place.remove()
