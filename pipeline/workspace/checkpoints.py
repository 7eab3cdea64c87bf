"""A phase's outcome on disk. The manifest is written last, and marks it as complete."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from pipeline.protocols.outcomes import Outcome, Saved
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
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return False
        rows = manifest["rows"]
        if not rows or manifest["bytes"].items() <= (self.folder / rows["folder"]).sizes().items():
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
        rows = outcome.rows if isinstance(outcome, Saved) else None
        for child in self.folder.children():
            if rows is None or child != rows.folder:
                child.remove()
        fields = adapter_for(type(outcome)).dump_python(outcome, exclude={"rows"})
        manifest = {**about, "outcome": fields, "rows": None}
        if rows:
            sizes = rows.folder.sizes()
            for left_by_a_retry in sizes.keys() - rows.files:
                (rows.folder / left_by_a_retry).remove()
            manifest["rows"] = {**vars(rows), "folder": rows.folder.name, "columns": None}
            manifest["bytes"] = {name: sizes[name] for name in rows.files}
        (self.folder / MANIFEST).write(content := json.dumps(manifest).encode())
        self._whole_manifest = content

    def outcome(self, kind: type[T]) -> T:
        """Every caller gets the same object, and so must not alter it."""
        return cast(T, _outcome(self._read(), self.folder, cast(type, kind)))

    def _read(self) -> bytes:
        return self._whole_manifest or (self.folder / MANIFEST).read()


@functools.lru_cache(maxsize=128)
def _parsed(manifest: bytes) -> dict[str, Any]:
    return dict(json.loads(manifest))


@functools.lru_cache(maxsize=128)
def _outcome(manifest: bytes, folder: Location, kind: type) -> Any:
    fields = _parsed(manifest)["outcome"]
    if rows := _parsed(manifest)["rows"]:
        fields = {**fields, "rows": {**rows, "folder": folder / rows["folder"]}}
    return adapter_for(kind).validate_python(fields)


adapter_for: Callable[[type], TypeAdapter[Any]] = functools.cache(TypeAdapter)
