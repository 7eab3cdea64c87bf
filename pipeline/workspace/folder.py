"""The result folder: whose it is, and how one result replaces another."""

import itertools
import json
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import xxhash

from pipeline.errors import Mistake
from pipeline.storage.location import Location

PRODUCT = "data-washing-machine"
FORMAT = 2
SUMMARY, ENTITIES = "summary.json", "entities.parquet"
LOCK = "dwm.lock"
OUR_WORK = re.compile(r"[a-z]+-[0-9a-f]{20}|draft")
OUR_PART = re.compile(r"part-\d{5,}\.csv|_SUCCESS")
REVIEW = re.compile(r"review(-\d+)?\.xlsx")
LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}

Summary = dict[str, Any]


@dataclass(frozen=True)
class ResultFolder:
    location: Location
    reads: Mapping[str, str] = field(default_factory=dict, compare=False)  # a run's inputs' digests

    @property
    def work(self) -> Location:
        return self.location / ".work"

    def summary(self) -> Summary | None:
        """The summary of the result that is here, if it is ours."""
        try:
            summary = json.loads((self.location / SUMMARY).read())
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
        if not finished or self.summary() is None or not self._is_as_written(SUMMARY):
            return False
        answered = self.answered()
        return all(name in answered or self._is_as_written(name) for name in self._digests())

    def answered(self) -> set[str]:
        """The review workbooks that someone has saved since we wrote them. They are theirs now."""
        return self._edited(filter(REVIEW.fullmatch, self._digests()))

    def check(self, writes: Collection[str]) -> None:
        """Refuse the folder if writing these files would harm an input or someone else's file."""
        if self.location.exists() and not self.location.is_folder():
            raise Mistake(f"{self.location} is a file. Give --out a folder.")
        summary, ours = self.summary(), self._ours()
        if summary and summary["format"] > FORMAT:
            raise Mistake(
                f"{self.location} was written by a newer release. Upgrade, or change --out."
            )
        if not summary and ENTITIES in ours and (self.location / SUMMARY).exists():
            raise Mistake(
                f"{self.location / SUMMARY} is damaged. Restore it, "
                "or pass this folder as --previous with a new --out."
            )
        others = {child.name for child in self.location.children()} - ours - LITTER
        in_work = {child.name for child in self.work.children()}
        if LOCK in in_work or not in_work:
            others.discard(self.work.name)
        if in_the_way := others & {*writes, SUMMARY} if summary or LOCK in in_work else others:
            raise Mistake(
                f"{self.location} holds {min(in_the_way)!r}, which no run wrote. "
                "Give --out a new or empty folder."
            )
        for doomed in [*(self.location / name for name in ours), *self.our_work()]:
            if any(f"{address}/".startswith(f"{doomed.address}/") for address in self.reads):
                raise Mistake(f"The results would replace the input {doomed}. Change --out.")
            if doomed.parent == self.location and doomed.is_folder():
                for child in doomed.children():
                    if not OUR_PART.fullmatch(child.name) and child.name not in LITTER:
                        raise Mistake(
                            f"{child} is among the results, but no run wrote it. Move it."
                        )

    def free_workbook(self) -> str:
        """A name for the next review workbook, under which nobody's answers stand."""
        taken = {child.name for child in self.location.children()} - self._ours()
        return _free_name("review", "xlsx", taken)

    def draft(self) -> Location:
        """An empty folder in which to write the next result."""
        draft = self.work / "draft"
        draft.remove()
        draft.create()
        return draft

    def publish(self, summary: Summary, kept: Collection[str] = ()) -> None:
        """Replace the result with the draft. Only the `kept` files and the entities stay.

        A file that the user has edited is set aside under another name.
        At every moment the summary lists all of our tables that are here, and they are of its run.
        The links go first and come last, so the result is whole whenever they are there.
        """
        draft, before = self.work / "draft", self._digests()
        files = sorted(draft.children(), key=lambda file: _is_links(file.name))
        digests = {name: before[name] for name in (*kept, ENTITIES) if name in before}
        digests |= {file.name: file.digest() for file in files}
        summary = {"product": PRODUCT, "format": FORMAT, **summary, "files": digests}
        (draft / SUMMARY).write(_as_json(_signed(summary)))
        new_names = self._names_to_set_aside(kept)
        for name in new_names.keys() & {SUMMARY, ENTITIES}:  # which must never be missing
            _copy(self.location / name, self.location / new_names[name])
        if (draft / ENTITIES).exists():
            self._receipt(digests[ENTITIES]).create()
        for name in sorted(self._replaced(kept), key=_is_links, reverse=True):
            if name in new_names:
                (self.location / name).move(self.location / new_names[name])
            (self.location / name).remove()
        for file in sorted([draft / SUMMARY, *files], key=lambda file: file.name != ENTITIES):
            file.keep_as_private_as(map(Location, self.reads))
            file.move(self.location / file.name)

    def publishing_notes(self, kept: Collection[str] = ()) -> list[str]:
        """Which files `publish` will set aside, and which it will remove without a replacement."""
        new_names = self._names_to_set_aside(kept)
        notes = [f"{old} had been edited, and is kept as {new}." for old, new in new_names.items()]
        written = {file.name for file in (self.work / "draft").children()}
        if removed := sorted(self._replaced(kept) - written - new_names.keys()):
            notes.append(
                f"This run removed the last result's {', '.join(removed)}, "
                "which it does not write itself."
            )
        return notes

    def tidy(self, keeps: Callable[[Location], bool] = lambda checkpoint: True) -> None:
        """Remove the checkpoints that are not wanted, and then the draft, which ends the run."""
        for folder in self.our_work():
            if folder.name != "draft" and not keeps(folder):
                folder.remove()
        (self.work / "draft").remove()

    def our_work(self) -> Iterable[Location]:
        return (child for child in self.work.children() if OUR_WORK.fullmatch(child.name))

    def _digests(self) -> dict[str, str]:
        return dict((self.summary() or {"files": {}})["files"])

    def _is_as_written(self, name: str) -> bool:
        file = self.location / name
        if not file.exists():
            return False
        if name == SUMMARY:
            summary = self.summary() or {}
            is_unsigned = summary.get("format") == 1 and "digest" not in summary
            return file.read() == _as_json(summary if is_unsigned else _signed(summary))
        digest = file.digest()
        return digest == self._digests().get(name, digest) or self._receipt(digest).exists()

    def _receipt(self, digest: str) -> Location:
        """Shows that new entities are ours, if the run dies before its summary can say so."""
        return self.work / f"published-{digest[:20]}"

    def _edited(self, names: Iterable[str]) -> set[str]:
        present = (name for name in names if (self.location / name).exists())
        return {name for name in present if not self._is_as_written(name)}

    def _replaced(self, kept: Collection[str]) -> set[str]:
        return self._ours() - {SUMMARY, ENTITIES, *kept}

    def _names_to_set_aside(self, kept: Collection[str]) -> dict[str, str]:
        """For each edited file that would be replaced, a free name such as golden-edited.csv."""
        taken, new_names = {child.name for child in self.location.children()}, {}
        overwritten = {SUMMARY, *(file.name for file in (self.work / "draft").children())}
        for name in sorted(self._edited(self._replaced(kept) | (overwritten & self._ours()))):
            stem, _, ending = name.rpartition(".")
            new_names[name] = _free_name(f"{stem}-edited", ending, taken)
        return new_names

    def _ours(self) -> set[str]:
        summary = self.summary()
        listed = {SUMMARY, *summary["files"]} if summary else set()
        listed |= {ENTITIES} if self.is_ours() else set()
        given = {
            n for n in listed if n.endswith(".xlsx") and (self.location / n).address in self.reads
        }
        return listed & {child.name for child in self.location.children()} - self.answered() - given


def is_our_table(location: Location) -> bool:
    table = location.parent if OUR_PART.fullmatch(location.name) else location
    return table.name in (ResultFolder(table.parent).summary() or {"files": {}})["files"]


def _as_json(summary: Summary) -> bytes:
    text = json.dumps(summary, indent=2, ensure_ascii=False)
    return text.encode(errors="backslashreplace") + b"\n"


def _signed(summary: Summary) -> Summary:
    """The summary with a hash of the rest of it, by which an edit shows."""
    rest = {key: value for key, value in summary.items() if key != "digest"}
    return {**rest, "digest": xxhash.xxh3_128_hexdigest(_as_json(rest))}


def _copy(file: Location, target: Location) -> None:
    with file.open_seekable() as content, target.writing() as copy:
        shutil.copyfileobj(content, copy)
    target.keep_as_private_as([file])


def _free_name(stem: str, ending: str, taken: Collection[str]) -> str:
    numbered = (f"{stem}-{number}.{ending}" for number in itertools.count(2))
    names = itertools.chain([f"{stem}.{ending}"], numbered)
    return next(name for name in names if name not in taken)


def _is_links(name: str) -> bool:
    return name.startswith("links.")
