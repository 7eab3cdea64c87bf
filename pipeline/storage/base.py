"""What `Location` needs of a store, and the part of that which `pyarrow.fs` provides."""

from __future__ import annotations

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import BinaryIO

import pyarrow as pa
import pyarrow.fs as arrow

from pipeline.errors import WashError

UNFINISHED = ".unfinished"
GROUP, WORLD = 0o070, 0o007
READING, ENTERING = 0o444, 0o111

Move = Callable[[], None]


class StoreError(WashError, OSError):
    """A store refused a call or did not answer. Unlike other OSErrors, it shows no damaged file."""


class LostReplica(StoreError):
    """A write was sent to a node that is gone. A new file may be given other nodes."""


@dataclass(frozen=True)
class Access:
    """Whom a file lets read it, or a folder lets in, besides its owner."""

    group: str | None  # named together with its store, since each store has its own groups
    lets_group: bool
    lets_world: bool

    @classmethod
    def of(cls, group: str, allowed: int) -> Access:
        return cls(group, bool(allowed & GROUP), bool(allowed & WORLD))

    def barred(self, group: str) -> int:
        """Return the mode bits that a file of that group must lack, to be as private as this."""
        may_read = self.lets_group and (self.lets_world or group == self.group)
        return (0 if may_read else GROUP) | (0 if self.lets_world else WORLD)


NOBODY = Access(None, lets_group=False, lets_world=False)


class Store(ABC):
    @abstractmethod
    def info(self, path: str) -> arrow.FileInfo: ...

    @abstractmethod
    def listing(self, path: str) -> list[arrow.FileInfo]:
        """Return the entries of a folder. One that is missing has none."""

    @abstractmethod
    def stamp(self, path: str) -> str: ...

    @abstractmethod
    def reader(self, path: str) -> pa.NativeFile: ...

    @abstractmethod
    def writer(self, path: str) -> AbstractContextManager[BinaryIO]: ...

    @abstractmethod
    def move(self, path: str, target: str) -> None: ...

    @abstractmethod
    def create(self, path: str) -> None: ...

    @abstractmethod
    def remove(self, path: str) -> None: ...

    @abstractmethod
    def access(self, path: str) -> list[Access]:
        """Return all that a reader of this path must pass."""

    @abstractmethod
    def restrict(self, path: str, limits: Collection[Access]) -> None:
        """Shut out whomever one of the limits shuts out."""

    def draft_of(self, address: str) -> str:
        """Return where to write a file, so that it does not appear before it is complete."""
        return f"{address}.{secrets.token_hex(4)}{UNFINISHED}"

    def staging(self, path: str, target: str, rename: Move) -> AbstractContextManager[Move]:
        """Do the slow part of a move, and give the rest. A rename has no slow part."""
        return nullcontext(rename)


class ArrowStore(Store):
    system: arrow.FileSystem

    def info(self, path: str) -> arrow.FileInfo:
        return self.system.get_file_info(path)

    def listing(self, path: str) -> list[arrow.FileInfo]:
        return list(self.system.get_file_info(arrow.FileSelector(path, allow_not_found=True)))

    def reader(self, path: str) -> pa.NativeFile:
        return self.system.open_input_file(path)

    def create(self, path: str) -> None:
        self.system.create_dir(path)

    def remove(self, path: str) -> None:
        kind = self.info(path).type
        if kind == arrow.FileType.Directory:
            self.system.delete_dir(path)
        elif kind != arrow.FileType.NotFound:
            self.system.delete_file(path)
