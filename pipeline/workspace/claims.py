"""Locks a result folder, so that only one run at a time writes to it."""

import contextlib
import os
import secrets
from dataclasses import dataclass

from pipeline.errors import Mistake, WashError
from pipeline.storage.location import Location
from pipeline.storage.locks import Lock, lock_at
from pipeline.workspace.checkpoints import Checkpoint
from pipeline.workspace.folder import LOCK, ResultFolder


@dataclass(frozen=True)
class Claim:
    folder: ResultFolder
    owner: str
    run: str
    lock: Lock
    process: int
    created: list[Location]  # what did not exist before, innermost first


_claims: dict[ResultFolder, Claim] = {}


def claim(folder: ResultFolder, owner: str) -> Claim:
    """Lock the folder and start a run. If `owner` already holds it, check that it still does."""
    out, held = folder.location, _claims.get(folder)
    if held and held.owner == owner:
        if not held.lock.is_held():
            raise WashError(f"This run has lost its lock on {out}. Run the command again.")
        return held
    created, location = [], folder.work / LOCK
    while not location.exists() and location != location.parent:
        created.append(location)
        location = location.parent
    out.create()
    lock = lock_at(folder.work / LOCK)
    if not lock.acquire():
        raise Mistake(f"{out} is in use by another run. Wait for it to end, or change --out.")
    _claims[folder] = Claim(folder, owner, secrets.token_hex(4), lock, os.getpid(), created)
    return _claims[folder]


def release(run: str, undo: bool = False) -> None:
    """End the run. With `undo`, remove all that it has added to the folder."""
    for held in [held for held in _claims.values() if held.run == run]:
        if undo:
            _remove_checkpoints(held)
        if held.process == os.getpid():  # a forked worker only borrows the claim
            del _claims[held.folder]
            held.lock.release()
        for location in held.created:
            if undo and not (location.is_folder() and location.children()):
                location.remove()


def _remove_checkpoints(held: Claim) -> None:
    for checkpoint in held.folder.our_work():
        with contextlib.suppress(FileNotFoundError, ValueError):
            if Checkpoint(checkpoint).manifest()["run"] == held.run:
                checkpoint.remove()
