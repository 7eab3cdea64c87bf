"""The result folder: whose it is, and how one result replaces another."""

import itertools
import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pipeline.errors import Mistake
from pipeline.storage.place import Place

PRODUCT = "data-washing-machine"
FORMAT = 1
SUMMARY, ENTITIES = "summary.json", "entities.parquet"
LOCK = "dwm.lock"
OUR_WORK = re.compile(r"[a-z]+-[0-9a-f]{20}|draft")
OUR_PART = re.compile(r"part-\d{5,}\.csv|_SUCCESS")
LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}

Summary = dict[str, Any]


@dataclass(frozen=True)
class ResultFolder:
    place: Place
    reads: Mapping[str, str] = field(default_factory=dict, compare=False)  # a run's inputs' digests

    @property
    def work(self) -> Place:
        return self.place / ".work"

    def summary(self) -> Summary | None:
        """The summary of the result that is here, if it is ours."""
        try:
            summary = json.loads((self.place / SUMMARY).read())
        except (OSError, ValueError, RecursionError):
            return None
        match summary:
            case {"product": product, "format": int(), "files": dict()} if product == PRODUCT:
                return dict(summary)
        return None

    def is_ours(self) -> bool:
        return (self.work / LOCK).exists() or self.summary() is not None

    def is_whole(self) -> bool:
        finished = not (self.work / "draft").exists()
        return finished and self.summary() is not None and self._changed() <= self.answered()

    def answered(self) -> set[str]:
        """The workbooks that we wrote and someone has saved since, which makes them theirs."""
        return {name for name in self._changed(".xlsx") if (self.place / name).exists()}

    def check(self, writes: Collection[str]) -> None:
        """Refuse the folder if writing these files would harm an input or someone else's file."""
        if self.place.exists() and not self.place.is_folder():
            raise Mistake(f"{self.place} is a file. Give --out a folder.")
        summary, ours = self.summary(), self._ours()
        if summary and summary["format"] > FORMAT:
            raise Mistake(f"{self.place} was written by a newer release. Upgrade, or change --out.")
        if not summary and ENTITIES in ours and (self.place / SUMMARY).exists():
            raise Mistake(
                f"{self.place / SUMMARY} is damaged. Restore it, "
                "or pass this folder as --previous with a new --out."
            )
        others = {child.name for child in self.place.children()} - ours - LITTER
        in_work = {child.name for child in self.work.children()}
        if LOCK in in_work or not in_work:
            others.discard(self.work.name)
        if in_the_way := others & {*writes, SUMMARY} if summary or LOCK in in_work else others:
            raise Mistake(
                f"{self.place} holds {min(in_the_way)!r}, which no run wrote. "
                "Give --out a new or empty folder."
            )
        for doomed in [*(self.place / name for name in ours), *self.our_work()]:
            if any(f"{address}/".startswith(f"{doomed.address}/") for address in self.reads):
                raise Mistake(f"The results would replace the input {doomed}. Change --out.")
            if doomed.parent == self.place and doomed.is_folder():
                for child in doomed.children():
                    if not OUR_PART.fullmatch(child.name) and child.name not in LITTER:
                        raise Mistake(
                            f"{child} is among the results, but no run wrote it. Move it."
                        )

    def free_workbook(self) -> str:
        """A name for the next review workbook, under which nobody's answers stand."""
        taken = {child.name for child in self.place.children()} - self._ours()
        names = itertools.chain(["review.xlsx"], (f"review-{n}.xlsx" for n in itertools.count(2)))
        return next(name for name in names if name not in taken)

    def draft(self) -> Place:
        """An empty folder in which to write the next result."""
        draft = self.work / "draft"
        draft.remove()
        draft.create()
        return draft

    def publish(self, summary: Summary, kept: Collection[str] = ()) -> None:
        """Replace the result with the draft. Only the `kept` files and the entities stay.

        At every moment the summary lists all of our tables that are here, and they are of its run.
        The links go first and come last, so the result is whole whenever they are there.
        """
        draft, before = self.work / "draft", (self.summary() or {"files": {}})["files"]
        files = sorted(draft.children(), key=lambda file: _is_links(file.name))
        digests = {name: before[name] for name in (*kept, ENTITIES) if name in before}
        digests |= {file.name: file.digest() for file in files}
        summary = {"product": PRODUCT, "format": FORMAT, **summary, "files": digests}
        (draft / SUMMARY).write(json.dumps(summary, indent=2, ensure_ascii=False).encode() + b"\n")
        for name in sorted(self._ours() - {SUMMARY, ENTITIES, *kept}, key=_is_links, reverse=True):
            (self.place / name).remove()
        for file in sorted([draft / SUMMARY, *files], key=lambda file: file.name != ENTITIES):
            file.keep_as_private_as(map(Place, self.reads))
            file.move(self.place / file.name)

    def tidy(self, used: Collection[Place] | None = None) -> None:
        """Remove all checkpoints but those `used`, and then the draft, which ends the run."""
        for folder in self.our_work():
            if used is not None and folder not in used and folder.name != "draft":
                folder.remove()
        (self.work / "draft").remove()

    def our_work(self) -> Iterable[Place]:
        return (child for child in self.work.children() if OUR_WORK.fullmatch(child.name))

    def _changed(self, ending: str = "") -> set[str]:
        listed = (self.summary() or {"files": {}})["files"]
        files = {name: self.place / name for name in listed if name.endswith(ending)}
        return {n for n, file in files.items() if not file.exists() or file.digest() != listed[n]}

    def _ours(self) -> set[str]:
        summary = self.summary()
        listed = {SUMMARY, *summary["files"]} if summary else set()
        listed |= {ENTITIES} if self.is_ours() else set()
        given = {
            n for n in listed if n.endswith(".xlsx") and (self.place / n).address in self.reads
        }
        return listed & {child.name for child in self.place.children()} - self.answered() - given


def is_our_table(place: Place) -> bool:
    table = place.parent if OUR_PART.fullmatch(place.name) else place
    return table.name in (ResultFolder(table.parent).summary() or {"files": {}})["files"]


def _is_links(name: str) -> bool:
    return name.startswith("links.")
