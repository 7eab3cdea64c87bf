"""Memory-mapped temporary files, of which a cluster's workers keep one copy on each node.

A copy has no name, so it is gone when the last process that maps it ends, even by a kill. Other
processes of the same user open it through Linux's /proc, at a path that its holder has noted.
"""

import contextlib
import json
import mmap
import os
import tempfile
import time
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import IO

from filelock import FileLock

from pipeline.fingerprints import fingerprint
from pipeline.storage.node_folders import private_folder

SECONDS_THAT_NOTES_ARE_KEPT = 24 * 60 * 60

Write = Callable[[IO[bytes]], object]
_notes: Path | None = None  # the folder of notes, in a process that shares its copies
_copies = weakref.WeakValueDictionary[int, mmap.mmap]()


def share_copies_on_this_node() -> None:
    """Share from now on, if the system has /proc and nobody else can write the notes."""
    global _notes
    if _notes or not Path("/proc/self/fd").exists():
        return
    with contextlib.suppress(OSError):
        _notes = private_folder("copies")
        for note in _notes.iterdir():
            if note.stat().st_mtime < time.time() - SECONDS_THAT_NOTES_ARE_KEPT:
                note.unlink()


def mapped_copy(write: Write, name: object = None) -> mmap.mmap:
    """Return what `write` writes, which must not be empty. Equal names stand for equal content."""
    if name is None or _notes is None:
        with _written(write) as file:
            return _mapped(file)
    note = _notes / fingerprint(name)
    with FileLock(f"{note}.lock"):
        file = _held_by_another(note) or _written(write)
        # The latest process to come is the likeliest to be there for the next.
        note.write_text(json.dumps([f"/proc/{os.getpid()}/fd/{file.fileno()}", _identity(file)]))
    content = _mapped(file)
    weakref.finalize(content, file.close)
    return content


def page_out_copies() -> None:
    """Hand all copies' pages back to the system's cache, from which they return when read."""
    for reference in _copies.valuerefs():
        if (content := reference()) is not None:
            content.madvise(mmap.MADV_DONTNEED)


def _written(write: Write) -> IO[bytes]:
    file = tempfile.TemporaryFile(prefix="dwm-")  # noqa: SIM115
    write(file)
    file.flush()
    return file


def _mapped(file: IO[bytes]) -> mmap.mmap:
    content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    _copies[id(content)] = content
    return content


def _held_by_another(note: Path) -> IO[bytes] | None:
    """Open the copy in the note. Its holder may have ended, or have another file at that path."""
    with contextlib.suppress(OSError, ValueError):
        path, identity = json.loads(note.read_text())
        if _identity(path) == identity:
            file = Path(path).open("rb")  # noqa: SIM115
            if _identity(file) == identity:
                return file
            file.close()
    return None


def _identity(file: str | IO[bytes]) -> list[int]:
    status = Path(file).stat() if isinstance(file, str) else os.fstat(file.fileno())
    return [status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns]
