"""A file or folder, reached through `pyarrow.fs`."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import posixpath
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow.fs as arrow

UNFINISHED = ".unfinished"


@dataclass(frozen=True, order=True)
class Place:
    address: str

    @classmethod
    def of(cls, name: str | Path) -> Place:
        return cls(Path(name).expanduser().resolve().as_posix())

    def __str__(self) -> str:
        """The shortest way to name it to the user."""
        with contextlib.suppress(ValueError):
            return str(Path(self.address).relative_to(Path.cwd()))
        return self.address

    def __truediv__(self, name: str) -> Place:
        return Place(posixpath.join(self.address, name))

    @property
    def name(self) -> str:
        return posixpath.basename(self.address)

    @property
    def parent(self) -> Place:
        return Place(posixpath.dirname(self.address))

    @property
    def size(self) -> int | None:
        """In bytes, or None where there is no file."""
        return cast(int | None, self._info.size)

    def exists(self) -> bool:
        return bool(self._info.type != arrow.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self._info.type == arrow.FileType.Directory)

    def children(self) -> list[Place]:
        listing = self._system.get_file_info(arrow.FileSelector(self._path, allow_not_found=True))
        return sorted(self / entry.base_name for entry in listing)

    def open(self) -> BinaryIO:
        """The content as a stream, decompressed if the name ends in `.gz` or the like."""
        return cast(BinaryIO, self._system.open_input_stream(self._path))

    def open_seekable(self) -> BinaryIO:
        return cast(BinaryIO, self._system.open_input_file(self._path))

    def read(self) -> bytes:
        with self.open_seekable() as file:
            return file.read()

    @contextlib.contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        """A stream whose content appears here whole, or not at all."""
        draft = Place(f"{self.address}.{secrets.token_hex(4)}{UNFINISHED}")
        with self._system.open_output_stream(draft._path, compression=None) as file:
            yield file
        draft.move(self)

    def write(self, content: bytes | memoryview) -> None:
        with self.writing() as file:
            file.write(content)

    def move(self, target: Place) -> None:
        self._system.move(self._path, target._path)

    def create(self) -> None:
        self._system.create_dir(self._path)

    def remove(self) -> None:
        if self.is_folder():
            self._system.delete_dir(self._path)
        elif self.exists():
            self._system.delete_file(self._path)

    @property
    def stamp(self) -> object:
        """A value that changes whenever the file is touched."""
        status = Path(self.address).stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def digest(self) -> str:
        """A hash of the content. It is read again only if the file has been touched."""
        return _digest(self, self.stamp)

    @property
    def _system(self) -> arrow.FileSystem:
        return arrow.LocalFileSystem()

    @property
    def _path(self) -> str:
        return self.address

    @property
    def _info(self) -> arrow.FileInfo:
        return self._system.get_file_info(self._path)


@functools.lru_cache(maxsize=2**16)
def _digest(place: Place, stamp: object) -> str:
    digest = hashlib.sha256()
    with place.open_seekable() as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
