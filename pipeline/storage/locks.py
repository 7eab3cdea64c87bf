"""Locks for a disk or a remote store, which a killed process does not leave behind."""

import contextlib
import os
import secrets
import socket
import threading
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.storage.location import UNFINISHED, Location

SECONDS_BETWEEN_RENEWALS = 10.0
SECONDS_UNTIL_STALE = 90.0


class _DiskLock:
    def __init__(self, path: Path) -> None:
        self.path, self.lock = path, FileLock(path, thread_local=False)

    def acquire(self) -> bool:
        self.path.parent.mkdir(mode=0o700, exist_ok=True)  # checkpoints hold records
        with contextlib.suppress(Timeout):
            self.lock.acquire(blocking=False)
        return self.lock.is_locked

    def is_held(self) -> bool:
        return self.path.exists()

    def release(self) -> None:
        self.lock.release()
        # The file also marks the folder as ours, but some versions of filelock delete it.
        with contextlib.suppress(OSError):
            self.path.touch()


class _Lease:
    """A lock on a remote store, held by rewriting a file at intervals.

    Each contender writes its own file and then looks for others, so two cannot both win. A file
    that is old, or whose process has ended, is removed.
    """

    def __init__(self, folder: Location) -> None:
        self.file = folder / f"{secrets.token_hex(4)}_{os.getpid()}_{socket.gethostname()}"
        self.released = threading.Event()
        self.renewer = threading.Thread(target=self._renew, daemon=True)

    def acquire(self) -> bool:
        self.file.parent.parent.create()
        self.file.parent.create()
        self.file.write(b"held")
        for other in self.file.parent.children():
            if other == self.file:
                continue
            if self._is_alive(other):
                self.file.remove()
                return False
            other.remove()
        self.renewer.start()
        return True

    def is_held(self) -> bool:
        return self.file.exists()

    def release(self) -> None:
        self.released.set()
        self.renewer.join()
        with contextlib.suppress(OSError):  # it will go stale instead
            self.file.remove()

    def _is_alive(self, lease: Location) -> bool:
        import psutil

        _, process, host = lease.name.split("_", 2)
        if host == socket.gethostname() and not psutil.pid_exists(int(process)):
            return False
        fresh = self.file.modified - lease.modified < SECONDS_UNTIL_STALE
        return fresh and not lease.name.endswith(UNFINISHED)

    def _renew(self) -> None:
        while not self.released.wait(SECONDS_BETWEEN_RENEWALS):
            with contextlib.suppress(OSError):
                if self.is_held():
                    self.file.write(b"held")


Lock = _DiskLock | _Lease


def lock_at(location: Location) -> Lock:
    return _DiskLock(Path(location.address)) if location.is_local else _Lease(location)
