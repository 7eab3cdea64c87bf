"""Lists for compiled loops, laid out by key in one file: first all starts, and then the values."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike

from pipeline.flow.arrays import Array, Ragged

Lists = tuple[Array, Sequence[Ragged]]  # some keys in order, and each kind of list that they have
ALIGNMENT, BYTES_SPOOLED_IN_MEMORY = 64, 2**24


def write_lists(parts: Iterable[Lists], kinds: int, end: int, file: IO[bytes]) -> None:
    starts = np.zeros((kinds, end + 1), np.int64)
    file.seek(starts.nbytes)
    _pad(file)
    with contextlib.ExitStack() as stack:
        spools = [
            stack.enter_context(tempfile.SpooledTemporaryFile(BYTES_SPOOLED_IN_MEMORY))
            for _ in range(kinds - 1)
        ]
        for keys, of_each_kind in parts:
            for lists, own, out in zip(of_each_kind, starts, [file, *spools], strict=True):
                own[keys + 1] = np.diff(lists.starts)
                out.write(lists.values[lists.starts[0] : lists.starts[-1]].view(np.uint8).data)
        for spool in spools:
            _pad(file)
            spool.seek(0)
            shutil.copyfileobj(spool, file, 2**20)
    file.seek(0)
    file.write(np.cumsum(starts, axis=1, out=starts).data)


def read_lists(content: Any, dtypes: Sequence[DTypeLike], end: int) -> list[Ragged]:
    starts = np.frombuffer(content, np.int64, len(dtypes) * (end + 1)).reshape(-1, end + 1)
    found, offset = [], starts.nbytes
    for own, dtype in zip(starts, dtypes, strict=True):
        offset += -offset % ALIGNMENT
        found.append(Ragged(own, np.frombuffer(content, dtype, own[-1], offset)).frozen())
        offset += found[-1].values.nbytes
    return found


def _pad(file: IO[bytes]) -> None:
    file.write(bytes(-file.tell() % ALIGNMENT))
