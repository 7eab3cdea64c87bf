"""Binary columns of a whole data set, laid out by key in one memory-mapped file."""

import contextlib
import mmap
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from pipeline.flow.arrays import Ragged
from pipeline.flow.rows import Table

Columns = Mapping[str, DTypeLike]  # each with the type of its lists' values
ALIGNMENT = 64


def write_lists(parts: Iterable[Table], columns: Columns, end: int, file: IO[bytes]) -> None:
    """Write all the columns' starts, and then each one's values. A part's key comes first."""
    starts = np.zeros((len(columns), end + 1), np.int64)
    file.seek(_aligned(starts.nbytes))
    with contextlib.ExitStack() as stack:
        spools = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(len(columns) - 1)]
        for part in parts:
            for name, own, out in zip(columns, starts, [file, *spools], strict=True):
                lists = Ragged.of(part[name], columns[name])
                own[part.to_series().to_numpy() + 1] = np.diff(lists.starts)
                out.write(lists.values[lists.starts[0] :].view(np.uint8).data)
        for spool in spools:
            spool.seek(0)
            file.seek(_aligned(file.tell()))
            shutil.copyfileobj(spool, file, 2**20)
    file.truncate(_aligned(file.tell()))
    file.seek(0)
    file.write(np.cumsum(starts, axis=1, out=starts).data)


def read_lists(content: mmap.mmap, columns: Columns, end: int) -> list[Ragged]:
    starts = np.frombuffer(content, np.int64, len(columns) * (end + 1)).reshape(-1, end + 1)
    found, offset = [], starts.nbytes
    for own, dtype in zip(starts, columns.values(), strict=True):
        found.append(Ragged(own, np.frombuffer(content, dtype, own[-1], _aligned(offset))))
        offset = _aligned(offset) + found[-1].values.nbytes
    return found


def _aligned(offset: int) -> int:
    return offset + -offset % ALIGNMENT
