"""A phase's outcome on disk. The manifest is written last, and marks it as complete."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast, get_type_hints

from pydantic import TypeAdapter

from pipeline.flow.cache import forget_shards_in
from pipeline.flow.patches import Patched
from pipeline.flow.stored import Stored
from pipeline.protocols.outcomes import Outcome
from pipeline.storage.location import Location

MANIFEST = "manifest.json"
T = TypeVar("T", bound=Outcome)


@dataclass(unsafe_hash=True)
class Checkpoint:
    """It remembers having been found whole, since a run asks often and S3 is slow to answer."""

    folder: Location
    _whole_manifest: bytes | None = field(default=None, compare=False, repr=False)

    def is_whole(self) -> bool:
        if self._whole_manifest:
            return True
        try:
            manifest = _parsed(content := self._read())
            written = manifest["bytes by folder"].items()
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError):
            return False
        if all(sizes.items() <= (self.folder / name).sizes().items() for name, sizes in written):
            self._whole_manifest = content
        return bool(self._whole_manifest)

    def manifest(self) -> dict[str, Any]:
        return _parsed(self._read())

    def input_key(self) -> str | None:
        """Return the hash of the input that it was made from, or None if it is not whole."""
        return self.manifest().get("input") if self.is_whole() else None

    def begin(self) -> None:
        self._whole_manifest = None
        self.folder.remove()
        self.folder.create()

    def commit(self, outcome: Outcome, **about: object) -> None:
        """Keep the outcome, and drop whatever else the phase saved on the way."""
        data_sets = {name: one for name, one in vars(outcome).items() if isinstance(one, Stored)}
        layers = [layer for rows in data_sets.values() for layer in _layers(rows)]
        for child in set(self.folder.children()) - {rows.folder for rows in layers}:
            forget_shards_in(child)
            child.remove()
        manifest = {
            **about,
            "outcome": {
                name: adapter.dump_python(getattr(outcome, name))
                for name, adapter in _adapters(cast(type, type(outcome))).items()
            },
            "data sets": {name: _described(rows) for name, rows in data_sets.items()},
            "bytes by folder": {rows.folder.name: _tidied(rows) for rows in layers},
        }
        (self.folder / MANIFEST).write(content := json.dumps(manifest).encode())
        self._whole_manifest = content

    def outcome(self, kind: type[T]) -> T:
        """Every caller gets the same object, and so must not alter it."""
        return cast(T, _outcome(self._read(), self.folder, cast(type, kind)))

    def _read(self) -> bytes:
        return self._whole_manifest or (self.folder / MANIFEST).read()


def _layers(rows: Stored) -> list[Stored]:
    return [rows, rows.fresh, rows.hidden] if isinstance(rows, Patched) else [rows]


def _described(rows: Stored) -> dict[str, Any]:
    own = {"name": rows.folder.name, "files": rows.files, "key": rows.key, "counted": rows.counted}
    if isinstance(rows, Patched):
        return {**own, "patch": (_described(rows.fresh), _described(rows.hidden), rows.sizes)}
    return own


def _stored(folder: Location, described: dict[str, Any]) -> Stored:
    rows = Stored.in_files(folder / described["name"], described["files"], described["key"])
    if "patch" in described:
        fresh, hidden, sizes = described["patch"]
        return Patched.of(rows, _stored(folder, fresh), _stored(folder, hidden), tuple(sizes))
    return rows.numbered(described["key"]) if described["counted"] else rows


def _tidied(rows: Stored) -> dict[str, int | None]:
    """Remove any file that a retried task has left, and return the sizes of the others."""
    sizes = rows.folder.sizes()
    for name in sizes.keys() - rows.files:
        (rows.folder / name).remove()
    return {name: sizes[name] for name in rows.files}


@functools.lru_cache(maxsize=128)
def _parsed(manifest: bytes) -> dict[str, Any]:
    return dict(json.loads(manifest))


@functools.lru_cache(maxsize=128)
def _outcome(manifest: bytes, folder: Location, kind: type) -> Any:
    parsed = _parsed(manifest)
    data_sets = {name: _stored(folder, rows) for name, rows in parsed["data sets"].items()}
    others = {
        name: one.validate_python(parsed["outcome"][name]) for name, one in _adapters(kind).items()
    }
    return kind(**data_sets, **others)


@functools.cache
def _adapters(kind: type) -> dict[str, TypeAdapter[Any]]:
    """Return one for each field but the data sets. They are slow to make, and so are shared."""
    hints = get_type_hints(kind)
    return {name: adapter_for(hint) for name, hint in hints.items() if hint is not Stored}


adapter_for: Callable[[type], TypeAdapter[Any]] = functools.cache(TypeAdapter)
