"""A phase's result on disk. Its manifest is written last, so it is there whole or not at all."""

import json
from dataclasses import dataclass
from typing import Any

from pipeline.flow.stored import Stored
from pipeline.flow.work import Outcome
from pipeline.storage.place import Place

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Checkpoint:
    folder: Place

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

    def begin(self) -> None:
        self.folder.remove()
        self.folder.create()

    def commit(self, outcome: Outcome, **about: object) -> None:
        """Keep the outcome, and drop whatever else the phase saved on the way."""
        rows = outcome.rows
        for child in self.folder.children():
            if rows is None or child != rows.folder:
                child.remove()
        sizes = rows.folder.sizes() if rows else {}
        if rows:
            for unchosen in sizes.keys() - rows.files:
                (rows.folder / unchosen).remove()
        manifest = {
            **about,
            "facts": outcome.facts,
            "rows": rows and {**vars(rows), "folder": rows.folder.name},
            "bytes": rows and {name: sizes[name] for name in rows.files},
        }
        (self.folder / MANIFEST).write(json.dumps(manifest).encode())

    def outcome(self) -> Outcome:
        manifest = self.manifest()
        if (rows := manifest["rows"]) is None:
            return Outcome(None, manifest["facts"])
        stored = Stored(
            self.folder / rows["folder"],
            files=tuple(rows["files"]),
            sizes=tuple(rows["sizes"]),
            bounds=tuple(map(tuple, rows["bounds"])),
            key=rows["key"],
            counted=rows["counted"],
        )
        return Outcome(stored, manifest["facts"])
