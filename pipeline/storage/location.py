"""A file or folder on any of the stores."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import posixpath
import re
import shutil
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow as pa
import pyarrow.fs as arrow
import xxhash

from pipeline.storage.base import UNFINISHED, LostReplica, Move, Store
from pipeline.storage.stores import check_url, locate

__all__ = ["UNFINISHED", "Location"]

BYTES_IN_A_READ = 2**23  # each read of a remote file is a request
BYTES_IN_A_LOCAL_READ = 2**18  # which are still in the processor's cache when they are hashed
TRIES_TO_WRITE = 8

known_digests: dict[tuple[str, str], str] = {}  # by address and stamp


@dataclass(frozen=True, order=True)
class Location:
    address: str

    @classmethod
    def of(cls, name: str | Path) -> Location:
        text = str(name).removeprefix("file://")
        if re.match(r"\w+://", text):
            check_url(text)
            return cls(re.sub(r"(://.*?)/*$", r"\1", text))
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
    def stamp(self) -> str:
        """A text that changes whenever the file is touched. The file must exist."""
        return self._store.stamp(self._path)

    def exists(self) -> bool:
        return bool(self._info.type != arrow.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self._info.type == arrow.FileType.Directory)

    def sizes(self) -> dict[str, int | None]:
        """Return the name and size of each entry of a folder, using one request."""
        return {entry.base_name: entry.size for entry in self._store.listing(self._path)}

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
        try:
            compression = pa.Codec.detect(self._path).name
        except (TypeError, ValueError):  # Arrow's way to say that the name shows none
            compression = None
        file = self._store.reader(self._path)
        return cast(BinaryIO, pa.input_stream(file, compression, buffer_size=2**20))

    def open_seekable(self) -> BinaryIO:
        """Open the file with no read-ahead, so that each read is one request for just its bytes."""
        return cast(BinaryIO, self._store.reader(self._path))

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
        draft = Location(self._store.draft_of(self.address))
        try:
            with self._store.writer(draft._path) as file:
                yield file
        except Exception:
            if draft != self:
                with contextlib.suppress(OSError):  # the first failure says more
                    draft.remove()
            raise
        if draft != self:
            draft.move(self)

    def write(self, content: bytes | memoryview) -> None:
        """HDFS goes on offering a lost node for ten minutes, so a write may take several tries."""
        for tries_left in reversed(range(TRIES_TO_WRITE)):
            with contextlib.suppress(*[LostReplica] if tries_left else []):
                with self.writing() as file:
                    file.write(content)
                return

    def write_hashing(self, pieces: Iterable[memoryview]) -> None:
        """Write the pieces, and hash each while it is at hand, so that `digest` reads nothing."""
        digest = xxhash.xxh3_128()
        with self.writing() as file:
            for piece in pieces:
                file.write(piece)
                digest.update(piece)
        self.remember_digest(digest.hexdigest(), self.stamp)

    def start_flushing(self) -> None:
        """Have a local file written to the disk meanwhile, or a move over another will wait."""

        def flush() -> None:
            with contextlib.suppress(OSError), Path(self.address).open("rb") as file:
                os.fsync(file.fileno())

        if self.is_local:
            threading.Thread(target=flush, daemon=True).start()

    def move(self, target: Location) -> None:
        self._store.move(self._path, target._path)

    def moving(self, target: Location) -> contextlib.AbstractContextManager[Move]:
        """Prepare a move, and give a function that makes it in a moment.

        On S3 a move is a copy, which is slow and may fail. Nothing changes until the call.
        """
        return self._store.staging(self._path, target._path, lambda: self.move(target))

    def link(self, target: Location) -> None:
        """Give a local file a second name, or copy it where the file system has no hard links."""
        try:
            Path(target.address).hardlink_to(self.address)
        except OSError:
            with self.open_seekable() as file, target.writing() as copy:
                shutil.copyfileobj(file, copy, BYTES_IN_A_READ)

    def keep_as_private_as(self, others: Iterable[Location]) -> None:
        """Remove the group's or the world's access if they cannot read one of the others."""
        limits = {limit for other in others for limit in other._store.access(other._path)}
        self._store.restrict(self._path, limits)

    def create(self) -> None:
        self._store.create(self._path)

    def remove(self) -> None:
        self._store.remove(self._path)

    def digest(self) -> str:
        """Return a hash of the content. A file is read again only if it has been touched."""
        if self.is_folder():
            return xxhash.xxh3_128_hexdigest(
                "".join(map(Location.digest, self.children())).encode()
            )
        if known := self.known_digest:
            return known
        stamp, digest = self.stamp, xxhash.xxh3_128()
        with self.open_seekable() as file:
            while block := file.read(BYTES_IN_A_LOCAL_READ if self.is_local else BYTES_IN_A_READ):
                digest.update(block)
        self.remember_digest(digest.hexdigest(), stamp)
        return digest.hexdigest()

    @property
    def known_digest(self) -> str | None:
        """The file's hash, if this process knows it without reading the file."""
        return known_digests.get((self.address, self.stamp))

    def remember_digest(self, digest: str, stamp: str) -> None:
        """Note the hash that the file has for as long as it has this stamp."""
        known_digests[self.address, stamp] = digest

    def files(self) -> list[Location]:
        """Return this file, or the files in this folder."""
        return self.children() if self.is_folder() else [self]

    @property
    def _store(self) -> Store:
        return locate(self.address)[0]

    @property
    def _path(self) -> str:
        return locate(self.address)[1]

    @property
    def _info(self) -> arrow.FileInfo:
        return self._store.info(self._path)
