"""Keeps away from a database file that the calling program has open itself.

A file's locks belong to a whole process, and closing any descriptor of the file drops them all.
Our driver would not see the caller's connection, and the two could corrupt the file.
"""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from pipeline.errors import WashError
from pipeline.storage.location import Location

T = TypeVar("T")
SIGNATURE_BYTES = 99


def first_bytes(file: Location) -> bytes:
    if (descriptor := _descriptor(file)) is not None:
        with contextlib.suppress(OSError):  # It may be open for writing only.
            return os.pread(descriptor, SIGNATURE_BYTES, 0)
    return file.head(SIGNATURE_BYTES)


def isolated(file: Location, call: Callable[[], T], descriptors: Sequence[int] = ()) -> T:
    """Make a call that opens the file, in a new process if this one has it open.

    The call may use the other files that are open as `descriptors`.
    """
    if _descriptor(file) is None:
        return call()
    import cloudpickle

    child = subprocess.run(
        [sys.executable, "-P", "-c", f"import {__name__} as m; m.answer()"],
        input=cloudpickle.dumps(call),
        stdout=subprocess.PIPE,
        pass_fds=descriptors,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    )
    if child.returncode:
        raise WashError(f"The process that opened {file} died. Exit code {child.returncode}.")
    result: T | WashError = pickle.loads(child.stdout)
    if isinstance(result, WashError):
        raise result
    return result


def answer() -> None:
    """Make the call that `isolated` has sent to this interpreter, and send back what came of it."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            result = pickle.load(sys.stdin.buffer)()
    except WashError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)


def _descriptor(file: Location) -> int | None:
    """Return a descriptor by which this process has the file open, if there is one."""
    with contextlib.suppress(OSError):
        status = Path(file.address).stat()
        for entry in Path("/dev/fd").iterdir():
            with contextlib.suppress(OSError):  # That of the listing itself is closed by now.
                if os.path.samestat(status, os.fstat(int(entry.name))):
                    return int(entry.name)
    return None
