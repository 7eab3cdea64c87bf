"""The place in a result folder where Spark DataFrames are copied, since all workers share it."""

import contextlib
from collections.abc import Iterator

from pipeline.errors import WashError, explaining_storage
from pipeline.workspace.claims import Claim, claim, release
from pipeline.workspace.folder import LOCK, ResultFolder


@contextlib.contextmanager
def room_for_copies(folder: ResultFolder, task_id: str) -> Iterator[None]:
    """Claim the folder for a task that is yet to start, and remove the copies after the block."""
    with explaining_storage():
        folder.check(writes=[])  # since a claim would make anyone's folder ours
        held = claim(folder, task_id)
    try:
        with explaining_storage():
            folder.frames.remove()  # which a killed run may have left
            yield
    finally:
        release(held.run)
        # If another run has taken the folder by now, that one removes them.
        with contextlib.suppress(WashError, OSError):
            _remove_copies(held)


def _remove_copies(first: Claim) -> None:
    folder = first.folder
    again = claim(folder, first.owner)
    try:
        folder.frames.remove()
    finally:
        release(again.run)
    if folder.work.names() == {LOCK}:  # Nothing came of the run, so it leaves no trace.
        for location in first.created:
            if not (location.is_folder() and location.children()):
                location.remove()
