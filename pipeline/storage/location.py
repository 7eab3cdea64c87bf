"""A file or folder on any of the stores, reached through `pyarrow.fs`."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import posixpath
import re
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow as pa
import pyarrow.fs as arrow
import xxhash

from pipeline.storage.stores import STORES, check_url, locate

UNFINISHED = ".unfinished"


@dataclass(frozen=True, order=True)
class Location:
    address: str

    @classmethod
    def of(cls, name: str | Path) -> Location:
        text = str(name).removeprefix("file://")
        if re.match(r"\w+://", text):
            check_url(text)
            return cls(text.rstrip("/"))
        return cls(Path(text).expanduser().resolve().as_posix())

    def __str__(self) -> str:
        """Return the address, relative to the working directory if it is inside it."""
        with contextlib.suppress(ValueError):
            return str(Path(self.address).relative_to(Path.cwd()))
        return self.address

    def __truediv__(self, name: str) -> Location:
        return Location(posixpath.join(self.address, name))

    @property
    def is_local(self) -> bool:
        return "://" not in self.address

    @property
    def name(self) -> str:
        return posixpath.basename(self.address)

    @property
    def parent(self) -> Location:
        is_top = re.fullmatch(r"\w+://[^/]*", self.address)
        return self if is_top else Location(self.address.rpartition("/")[0] or "/")

    @property
    def size(self) -> int | None:
        """The size in bytes, or None if there is no such file."""
        return cast(int | None, self._info.size)

    @property
    def modified(self) -> float:
        """The time of the last change in seconds, by the store's clock."""
        return float(self._info.mtime_ns or 0) / 1e9

    @property
    def stamp(self) -> object:
        """A value that changes whenever the file is touched."""
        if not self.is_local:
            return self.size, self.modified
        status = Path(self.address).stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def exists(self) -> bool:
        return bool(self._info.type != arrow.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self._info.type == arrow.FileType.Directory)

    def sizes(self) -> dict[str, int | None]:
        """Return the name and size of each entry of a folder, using one request."""
        listing = self._system.get_file_info(arrow.FileSelector(self._path, allow_not_found=True))
        return {entry.base_name: entry.size for entry in listing}

    def names(self) -> set[str]:
        return set(self.sizes())

    def children(self) -> list[Location]:
        return [self / name for name in sorted(self.names())]

    def matches(self) -> list[Location]:
        """Return this location if it exists, or else those that its wildcards match."""
        if self.exists():
            return [self]
        if self.parent == self:
            return []
        return [
            child
            for parent in self.parent.matches()
            if parent.is_folder()
            for child in parent.children()
            if fnmatch.fnmatchcase(child.name, self.name) and not child.name.startswith(".")
        ]

    def open(self) -> BinaryIO:
        """Open the file as a stream, decompressed if the name ends in `.gz` or the like."""
        return cast(BinaryIO, self._system.open_input_stream(self._path, buffer_size=2**20))

    def open_seekable(self) -> BinaryIO:
        return cast(BinaryIO, self._system.open_input_file(self._path))

    def read(self) -> bytes:
        with self.open_seekable() as file:
            return file.read()

    def head(self, length: int) -> bytes:
        with self.open_seekable() as file:
            return file.read(length)

    def mapped(self) -> pa.Buffer:
        """Return the content. A local file is memory-mapped, not copied."""
        with pa.memory_map(self.address) if self.is_local else self.open_seekable() as file:
            return cast(pa.NativeFile, file).read_buffer()

    @contextlib.contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        """Open a stream for an atomic write: the file appears only when it is complete."""
        unfinished = Location(f"{self.address}.{secrets.token_hex(4)}{UNFINISHED}")
        draft = unfinished if self._can_rename else self
        with self._system.open_output_stream(draft._path, compression=None) as file:
            yield file
        if draft != self:
            draft.move(self)

    def write(self, content: bytes | memoryview) -> None:
        with self.writing() as file:
            file.write(content)

    def move(self, target: Location) -> None:
        if self._can_rename or not self.is_folder():
            self._system.move(self._path, target._path)
            return
        for child in sorted(self.children(), key=lambda child: child.name == "_SUCCESS"):
            child.move(target / child.name)

    def link(self, target: Location) -> None:
        """Give a local file a second name, or copy it where the file system has no hard links."""
        try:
            Path(target.address).hardlink_to(self.address)
        except OSError:
            self._system.copy_file(self._path, target._path)

    def keep_as_private_as(self, others: Iterable[Location]) -> None:
        """Remove the group's or the world's access if they cannot read one of the others."""
        if self.is_local:
            path = Path(self.address)
            mode = path.stat().st_mode
            for theirs in [one._mode for one in others]:
                mode &= ~(0 if theirs & 0o040 else 0o070) & ~(0 if theirs & 0o004 else 0o007)
            with contextlib.suppress(PermissionError):  # some file systems have no modes
                path.chmod(mode)

    def create(self) -> None:
        self._system.create_dir(self._path)

    def remove(self) -> None:
        if self.is_folder():
            self._system.delete_dir(self._path)
        elif self.exists():
            self._system.delete_file(self._path)

    def digest(self) -> str:
        """Return a hash of the content. A file is read again only if it has been touched."""
        if not self.is_folder():
            return _digest(self, self.stamp)
        return xxhash.xxh3_128_hexdigest("".join(map(Location.digest, self.children())).encode())

    @property
    def _mode(self) -> int:
        """Who may read this. A store is taken as open to all, and a database server to nobody."""
        if self.address.startswith(STORES):
            return 0o777
        return Path(self.address).stat().st_mode if Path(self.address).exists() else 0o700

    @property
    def _can_rename(self) -> bool:
        """S3 cannot rename, but its uploads are atomic anyway."""
        return not self.address.startswith("s3://")

    @property
    def _system(self) -> arrow.FileSystem:
        return locate(self.address)[0]

    @property
    def _path(self) -> str:
        return locate(self.address)[1]

    @property
    def _info(self) -> arrow.FileInfo:
        return self._system.get_file_info(self._path)


@functools.lru_cache(maxsize=2**16)
def _digest(location: Location, stamp: object) -> str:
    digest = xxhash.xxh3_128()
    with location.open_seekable() as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
