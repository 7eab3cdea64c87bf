"""The hashes of a run's files. On a cluster the workers read the files, and the driver waits."""

import contextlib
from collections.abc import Iterator, Sequence
from contextvars import ContextVar

from pipeline.flow.dispatch import are_worth_a_job, may_be_in_reach
from pipeline.flow.flow import Flow
from pipeline.storage.location import Location
from pipeline.workspace.folder import ResultFolder

_unread: ContextVar[list[Location] | None] = ContextVar("unread", default=None)


def digests_of(files: Sequence[Location], backend: str, out: Location) -> dict[str, str]:
    """Map each file's address to its hash, which is blank if it is left for the workers."""
    left: list[Location] = []
    if backend != "local":
        ResultFolder(out).recall_digests()
        unknown = [file for file in files if may_be_in_reach(file) and not file.known_digest]
        if (unread := _unread.get()) is not None and are_worth_a_job(unknown):
            unread += (left := unknown)
    return {file.address: "" if file in left else file.digest() for file in files}


@contextlib.contextmanager
def leaving_files_to_workers() -> Iterator[list[Location]]:
    """Give the list of the files that plans in this block have left. Such a plan cannot be run."""
    unread: list[Location] = []
    token = _unread.set(unread)
    try:
        yield unread
    finally:
        _unread.reset(token)


def hash_on_workers(flow: Flow, files: Sequence[Location]) -> None:
    stamps = [file.stamp for file in files]
    digests = flow.each_reading([(file, file.digest) for file in files])
    for file, stamp, digest in zip(files, stamps, digests, strict=True):
        file.remember_digest(digest, stamp)
