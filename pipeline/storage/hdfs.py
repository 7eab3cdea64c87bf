"""HDFS, through hdfs-native, since Arrow's client needs libhdfs and a JVM in every worker."""

from __future__ import annotations

import contextlib
import io
import os
import posixpath
import re
import socket
import time
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import BinaryIO, cast

import pyarrow as pa
import pyarrow.fs as arrow
from hdfs_native import Client, FileStatus, WriteOptions

from pipeline.errors import Mistake
from pipeline.storage.base import ENTERING, NOBODY, READING, Access, LostReplica, Store, StoreError
from pipeline.storage.hadoop_site import site_settings, umask

SECONDS_GIVEN_UP = 10.0


class Hdfs(Store):
    def __init__(self, server: str) -> None:
        settings = site_settings()
        self.url, self._umask = f"hdfs://{server}", umask(settings)
        _check_answers(self.url if server else settings.get("fs.defaultFS", ""))
        self._outage, self._given_up_until = "", 0.0
        with self.explaining(""):
            self._client = Client(self.url)

    def info(self, path: str) -> arrow.FileInfo:
        try:
            return _as_info(self._status(path))
        except FileNotFoundError:
            return arrow.FileInfo(path, arrow.FileType.NotFound)

    def listing(self, path: str) -> list[arrow.FileInfo]:
        try:
            with self._asking(path):
                entries = list(self._client.list_status(path))
        except FileNotFoundError:
            return []
        if [entry.path for entry in entries] == [path]:
            raise NotADirectoryError(f"{self.url}{path} is a file.")
        return list(map(_as_info, entries))

    def stamp(self, path: str) -> str:
        status = self._status(path)
        return f"{status.length} {status.modification_time}"

    def reader(self, path: str) -> pa.NativeFile:
        with self._asking(path):
            return pa.PythonFile(_Reader(self, self._client, path), mode="r")

    def writer(self, path: str) -> BinaryIO:
        options = WriteOptions(permission=0o666 & ~self._umask, overwrite=True, create_parent=False)
        try:
            with self._asking(path):
                file = _Writer(self, self._client, path, options)
        except FileNotFoundError:
            self.create(posixpath.dirname(path))
            return self.writer(path)
        return cast(BinaryIO, pa.PythonFile(file, mode="w"))

    def move(self, path: str, target: str) -> None:
        with self._asking(path):
            self._client.rename(path, target, overwrite=True)

    def create(self, path: str) -> None:
        """Make one folder at a time, since HDFS would choose the modes of missing parents."""
        mode = 0o700 if path.endswith("/.work") else 0o777 & ~self._umask  # it holds records
        try:
            with self._asking(path):
                self._client.mkdirs(path, mode, create_parent=False)
        except FileNotFoundError:
            self.create(posixpath.dirname(path))
            with self._asking(path):
                self._client.mkdirs(path, mode, create_parent=False)

    def remove(self, path: str) -> None:
        with self._asking(path):
            self._client.delete(path, recursive=True)

    def access(self, path: str) -> list[Access]:
        """The folders above count too, since it is usually they that guard a table on HDFS."""
        try:
            needs = {path: READING} | {str(one): ENTERING for one in PurePosixPath(path).parents}
            found = [(self._status(place), bits) for place, bits in needs.items()]
        except FileNotFoundError:
            return [NOBODY]
        return [Access.of(self._group(status), status.permission & bits) for status, bits in found]

    def restrict(self, path: str, limits: Collection[Access]) -> None:
        status = self._status(path)
        mode = status.permission & ~self._umask  # the worker that wrote it may not know the umask
        for limit in limits:
            mode &= ~limit.barred(self._group(status))
        if mode != status.permission:
            with self._asking(path):
                self._client.set_permission(path, mode)

    @contextlib.contextmanager
    def explaining(self, path: str) -> Iterator[None]:
        """Replace hdfs-native's errors, which hold whole Java tracebacks, by their causes."""
        try:
            yield
        except (FileNotFoundError, FileExistsError) as error:
            raise type(error)(f"{self.url}{path}: {_cause(error)}") from None
        except (RuntimeError, OSError) as error:
            raise StoreError(f"{self.url}{path}: {_cause(error)}") from None

    @contextlib.contextmanager
    def _asking(self, path: str) -> Iterator[None]:
        """Call the name node. Once the client has waited in vain, the next calls fail at once."""
        with self.explaining(path):
            if time.monotonic() < self._given_up_until:
                raise OSError(self._outage)
            try:
                yield
            except (FileNotFoundError, FileExistsError):
                raise
            except OSError as error:
                self._outage = f"The name node does not answer: {error}"
                self._given_up_until = time.monotonic() + SECONDS_GIVEN_UP
                raise OSError(self._outage) from None

    def _status(self, path: str) -> FileStatus:
        with self._asking(path):
            return self._client.get_file_info(path)

    def _group(self, status: FileStatus) -> str:
        return f"hdfs {status.group}"


class _Reader:
    """A file for `pyarrow.PythonFile`, which fetches only the bytes that it is asked for."""

    def __init__(self, store: Hdfs, client: Client, path: str) -> None:
        self.store, self.path, self.file = store, path, client.read(path)
        self.position, self.closed = 0, False

    def tell(self) -> int:
        return self.position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> None:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self.position, os.SEEK_END: self.file.size}
        if origins[whence] + offset < 0:
            raise OSError(f"{self.store.url}{self.path} has no bytes before its start.")
        self.position = origins[whence] + offset

    def read(self, length: int) -> pa.Buffer:
        """Fill one buffer packet by packet, since the client would copy a whole range twice."""
        length = max(0, min(length, self.file.size - self.position))  # it panics past the end
        content = pa.allocate_buffer(length)
        if length:
            with self.store.explaining(self.path), pa.FixedSizeBufferWriter(content) as filling:
                for packet in self.file.read_range_stream(self.position, length):
                    filling.write(packet)
                if filling.tell() < length:
                    raise OSError("A data node sent too few bytes.")
        self.position += length
        return content

    def close(self) -> None:
        self.closed = True


class _Writer:
    """A file for `pyarrow.PythonFile`. A quota may refuse any write, or the closing."""

    def __init__(self, store: Hdfs, client: Client, path: str, options: WriteOptions) -> None:
        self.store, self.path, self.file = store, path, client.create(path, options)
        self.closed = False

    def write(self, content: bytes) -> int:
        with self._sending():
            return self.file.write(content)

    def flush(self) -> None:
        """Nobody reads the file before it is closed."""

    def close(self) -> None:
        self.closed = True
        io.RawIOBase.close(self.file)  # or else its finalizer would wait for a lost name node again
        with self._sending():
            self.file.close()

    @contextlib.contextmanager
    def _sending(self) -> Iterator[None]:
        """The client raises OSError for a connection, and RuntimeError for a refusal."""
        try:
            yield
        except Exception as error:
            is_lost = isinstance(error, OSError) and not isinstance(error, FileNotFoundError)
            if is_lost:
                raise LostReplica(f"{self.store.url}{self.path}: {_cause(error)}") from None
            with self.store.explaining(self.path):
                raise


def _check_answers(url: str) -> None:
    """Refuse a wrong address at once, since the client would retry it for minutes."""
    if server := re.fullmatch(r"hdfs://([^:]+):([^/]*)/?", url):
        try:
            socket.create_connection((server[1], int(server[2])), timeout=10).close()
        except (OSError, ValueError, OverflowError) as error:
            raise Mistake(f"{url} does not answer ({error}). Check its address.") from None


def _cause(error: Exception) -> str:
    """Return the first line of the message, without Rust's quoting or its dump of data nodes."""
    quoted = re.match(r'\w+\((?:"[\w.$]+", )?"(.*?)(?:\\n|: \[|"\))', str(error))
    return quoted[1].replace('\\"', '"') if quoted else str(error).partition("\n")[0]


def _as_info(status: FileStatus) -> arrow.FileInfo:
    kind = arrow.FileType.Directory if status.isdir else arrow.FileType.File
    size = None if status.isdir else status.length
    return arrow.FileInfo(status.path, kind, size=size, mtime_ns=status.modification_time * 10**6)
