"""A phase's result on disk. Its manifest is written last, so it is there whole or not at all."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import TypeAdapter

from pipeline.protocols.outcomes import Outcome, Saved
from pipeline.storage.location import Location

MANIFEST = "manifest.json"
T = TypeVar("T", bound=Outcome)


@dataclass(frozen=True)
class Checkpoint:
    folder: Location

    def is_whole(self) -> bool:
        try:
            manifest = self.manifest()
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return False
        rows = manifest["rows"]
        return (
            not rows or manifest["bytes"].items() <= (self.folder / rows["folder"]).sizes().items()
        )

    def manifest(self) -> dict[str, Any]:
        manifest: dict[str, Any] = json.loads((self.folder / MANIFEST).read())
        return manifest

    def input_key(self) -> str | None:
        """Return the hash of the input that it was made from, or None if it is not whole."""
        return self.manifest().get("input") if self.is_whole() else None

    def begin(self) -> None:
        self.folder.remove()
        self.folder.create()

    def commit(self, outcome: Outcome, **about: object) -> None:
        """Keep the outcome, and drop whatever else the phase saved on the way."""
        rows = outcome.rows if isinstance(outcome, Saved) else None
        for child in self.folder.children():
            if rows is None or child != rows.folder:
                child.remove()
        sizes = rows.folder.sizes() if rows else {}
        if rows:
            for unchosen in sizes.keys() - rows.files:
                (rows.folder / unchosen).remove()
        manifest = {
            **about,
            "outcome": _adapter(type(outcome)).dump_python(outcome, exclude={"rows"}),
            "rows": rows and {**vars(rows), "folder": rows.folder.name, "columns": None},
            "bytes": rows and {name: sizes[name] for name in rows.files},
        }
        (self.folder / MANIFEST).write(json.dumps(manifest).encode())

    def outcome(self, kind: type[T]) -> T:
        manifest = self.manifest()
        if rows := manifest["rows"]:
            manifest["outcome"]["rows"] = {**rows, "folder": self.folder / rows["folder"]}
        outcome: T = _adapter(kind).validate_python(manifest["outcome"])
        return outcome


_adapter: Callable[[type], TypeAdapter[Any]] = functools.cache(TypeAdapter)
