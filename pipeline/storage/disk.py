"""A local disk, or a shared mount."""

import contextlib
import os
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow.fs as arrow

from pipeline.storage.base import NOBODY, READING, Access, ArrowStore


class Disk(ArrowStore):
    system = arrow.LocalFileSystem()

    def stamp(self, path: str) -> str:
        status = os.stat(path)  # noqa: PTH116 (It is quicker, and every read of a part asks.)
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def writer(self, path: str) -> BinaryIO:
        return cast(BinaryIO, self.system.open_output_stream(path, compression=None))

    def move(self, path: str, target: str) -> None:
        self.system.move(path, target)

    def access(self, path: str) -> list[Access]:
        if not Path(path).exists():  # such as a database server's address
            return [NOBODY]
        status = Path(path).stat()
        return [Access.of(_group(status), status.st_mode & READING)]

    def restrict(self, path: str, limits: Collection[Access]) -> None:
        status = Path(path).stat()
        mode = status.st_mode
        for limit in limits:
            mode &= ~limit.barred(_group(status))
        with contextlib.suppress(PermissionError):  # some file systems have no modes
            Path(path).chmod(mode)


def _group(status: os.stat_result) -> str:
    return f"disk {status.st_gid}"
