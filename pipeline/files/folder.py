"""The result folder: whose it is, and how one result replaces another."""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from pipeline.errors import Mistake
from pipeline.files.place import Place

PRODUCT = "data-washing-machine"
FORMAT = 1
SUMMARY = "summary.json"
LINKS = "links.csv"
LOCK = "dwm.lock"
OUR_WORK = re.compile(r"[a-z]+-[0-9a-f]{20}|draft")
OUR_PART = re.compile(r"part-\d{5,}\.csv|_SUCCESS")
LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class ResultFolder:
    place: Place

    @property
    def work(self) -> Place:
        return self.place / ".work"

    def summary(self) -> dict[str, Any] | None:
        """The summary of the result that is here, if it is ours."""
        try:
            summary = json.loads((self.place / SUMMARY).read())
        except (OSError, ValueError):
            return None
        return summary if isinstance(summary, dict) and summary.get("product") == PRODUCT else None

    def is_ours(self) -> bool:
        return (self.work / LOCK).exists() or self.summary() is not None

    def is_whole(self) -> bool:
        summary = self.summary()
        return summary is not None and all(
            (file := self.place / name).exists() and file.digest() == digest
            for name, digest in summary["files"].items()
        )

    def check(self, writes: Collection[str], reads: Collection[str]) -> None:
        """Refuse the folder if writing these files would harm an input or someone else's file."""
        if self.place.exists() and not self.place.is_folder():
            raise Mistake(f"{self.place} is a file. Give --out a folder.")
        summary = self.summary()
        if summary and summary["format"] > FORMAT:
            raise Mistake(f"{self.place} was written by a newer release. Upgrade, or change --out.")
        others = {child.name for child in self.place.children()} - self._ours() - LITTER
        in_work = {child.name for child in self.work.children()}
        if LOCK in in_work or not in_work:
            others.discard(self.work.name)
        if in_the_way := others & {*writes, SUMMARY} if summary or LOCK in in_work else others:
            raise Mistake(
                f"{self.place} holds {min(in_the_way)!r}, which no run wrote. "
                "Give --out a new or empty folder."
            )
        for doomed in [*(self.place / name for name in self._ours()), *self.our_work()]:
            if any(f"{address}/".startswith(f"{doomed.address}/") for address in reads):
                raise Mistake(f"The results would replace the input {doomed}. Change --out.")
            if doomed.parent == self.place and doomed.is_folder():
                for child in doomed.children():
                    if not OUR_PART.fullmatch(child.name) and child.name not in LITTER:
                        raise Mistake(
                            f"{child} is among the results, but no run wrote it. Move it."
                        )

    def draft(self) -> Place:
        """An empty folder in which to write the next result."""
        draft = self.work / "draft"
        draft.remove()
        draft.create()
        return draft

    def publish(self, draft: Place, summary: dict[str, Any]) -> None:
        """Replace the result with the draft.

        At every moment the summary lists all of our files that are here, and they are of its run.
        links.csv goes first and comes last, so the result is whole whenever it is there.
        """
        files = sorted(draft.children(), key=lambda file: file.name == LINKS)
        summary = {"product": PRODUCT, "format": FORMAT, **summary}
        summary["files"] = {file.name: file.digest() for file in files}
        (draft / SUMMARY).write(json.dumps(summary, indent=2, ensure_ascii=False).encode() + b"\n")
        for name in sorted(self._ours() - {SUMMARY}, key=lambda name: name != LINKS):
            (self.place / name).remove()
        for file in (draft / SUMMARY, *files):
            file.move(self.place / file.name)
        draft.remove()

    def prune(self, used: Collection[Place]) -> None:
        for folder in self.our_work():
            if folder not in used:
                folder.remove()

    def _ours(self) -> set[str]:
        summary = self.summary()
        listed = {SUMMARY, *summary["files"]} if summary else set()
        return listed & {child.name for child in self.place.children()}

    def our_work(self) -> Iterable[Place]:
        return (child for child in self.work.children() if OUR_WORK.fullmatch(child.name))
