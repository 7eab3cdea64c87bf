"""The result folder: which files in it are ours, and how a new result replaces the old one."""

import contextlib
import itertools
import json
import re
import shutil
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import xxhash

from pipeline.errors import Mistake
from pipeline.storage.location import Location

PRODUCT = "data-washing-machine"
FORMAT = 2
SUMMARY, ENTITIES = "summary.json", "entities.parquet"
LOCK, DIGESTS = "dwm.lock", "digests.json"
PENDING = "pending.json"  # what Serve keeps of the user's answers, which no run replaces
OUR_WORK = re.compile(r"[a-z]+-[0-9a-f]{20}|draft|scratch")
OUR_PART = re.compile(r"part-\d{5,}\.\w+|_SUCCESS")
REVIEW = re.compile(r"review(-\d+)?\.xlsx")
LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
REMOVED_AT_ONCE = 4

Summary = dict[str, Any]


@dataclass(frozen=True)
class ResultFolder:
    location: Location
    reads: Mapping[str, str] = field(default_factory=dict, compare=False)  # the inputs, by address
    also_shown: Sequence[Location] = field(default=(), compare=False)  # It is as private as these.

    @property
    def work(self) -> Location:
        return self.location / ".work"

    @property
    def frames(self) -> Location:
        """Where a run keeps its copy of a Spark DataFrame."""
        return self.work / "frames"

    @property
    def scratch(self) -> Location:
        """Where the jobs that belong to no phase put their rows."""
        return self.work / "scratch"

    @property
    def _draft(self) -> Location:
        return self.work / "draft"

    def summary(self) -> Summary | None:
        """Return the parsed summary.json, or None if there is none that we wrote."""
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
        """Whether the last run finished, and its files are all here and unedited."""
        if self._draft.exists() or self.summary() is None or not self._is_as_written(SUMMARY):
            return False
        return all(map(self._is_as_written, self.digests().keys() - self.answered()))

    def answered(self) -> set[str]:
        """Return the review workbooks that someone has saved. No run replaces those."""
        return self._edited(filter(REVIEW.fullmatch, self.digests()))

    def check(self, writes: Collection[str]) -> None:
        """Refuse the folder if writing these files would harm an input or someone else's file."""
        out = self.location
        if out.exists() and not out.is_folder():
            raise Mistake(f"{out} is a file. Give --out a folder.")
        summary, ours = self.summary(), self._ours()
        if summary and summary["format"] > FORMAT:
            raise Mistake(f"{out} was written by a newer release. Upgrade, or change --out.")
        if not summary and ENTITIES in ours and (out / SUMMARY).exists():
            raise Mistake(
                f"{out / SUMMARY} is damaged. Restore it, "
                "or pass this folder as --previous with a new --out."
            )
        foreign, in_work = out.names() - ours - LITTER, self.work.names()
        if LOCK in in_work or not in_work:
            foreign.discard(self.work.name)
        if summary or LOCK in in_work:  # the user may add files to a folder of ours
            foreign &= {*writes, SUMMARY}
        if foreign:
            cure = "Give --out a new or empty folder."
            raise Mistake(f"{out} holds {min(foreign)!r}, which no run wrote. {cure}")
        for replaced in [*(out / name for name in ours), *self.our_work()]:
            if any(f"{address}/".startswith(f"{replaced.address}/") for address in self.reads):
                raise Mistake(f"The results would replace the input {replaced}. Change --out.")
        for table in filter(Location.is_folder, (out / name for name in ours)):
            for child in table.children():
                if not OUR_PART.fullmatch(child.name) and child.name not in LITTER:
                    raise Mistake(f"{child} is among the results, but no run wrote it. Move it.")

    def free_workbook(self) -> str:
        """Return a name for the next review workbook that overwrites nobody's answers."""
        return _free_name("review", "xlsx", self.location.names() - self._ours())

    def draft(self) -> Location:
        """Return an empty folder in which to write the next result."""
        self._draft.remove()
        self._draft.create()
        return self._draft

    def publish(self, summary: Summary, kept: Collection[str] = ()) -> None:
        """Replace the result with the draft. Only the `kept` files and the entities stay.

        A file that the user has edited is set aside under another name. The order of the moves
        makes a crash safe: the summary always lists the tables that are present, and `links` is
        removed first and added last, so a folder that has it is complete.
        """
        draft, before = self._draft, self.digests()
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
        files = sorted([draft / SUMMARY, *files], key=lambda file: file.name != ENTITIES)
        hashes = {one.address: one.digest() for file in files for one in file.files()}
        for file in files:
            file.keep_as_private_as([*map(Location, self.reads), *self.also_shown])
        self._swap(self._replaced(kept), new_names, files)
        for address, digest in hashes.items():
            moved = Location(self.location.address + address.removeprefix(draft.address))
            moved.remember_digest(digest, moved.stamp)

    @contextlib.contextmanager
    def freeing_later(self) -> Iterator[None]:
        """Hold local results open while they are replaced, so that a thread waits for the disk."""
        with contextlib.ExitStack() as held:
            for name in self.digests() if self.location.is_local else ():
                with contextlib.suppress(OSError):  # It may be gone, or be a folder of parts.
                    held.enter_context(Path(self.location.address, name).open("rb"))
            yield
            threading.Thread(target=held.pop_all().close, daemon=True).start()

    def publishing_notes(self, kept: Collection[str] = ()) -> list[str]:
        """Return notes on the files that `publish` will set aside, or remove for good."""
        new_names = self._names_to_set_aside(kept)
        notes = [f"{old} had been edited, and is kept as {new}." for old, new in new_names.items()]
        if removed := self._replaced(kept) - self._draft.names() - new_names.keys():
            notes.append(
                f"This run removed the last result's {', '.join(sorted(removed))}, "
                "which it does not write itself."
            )
        return notes

    def tidy(self, keeps: Callable[[Location], bool]) -> None:
        """Remove the checkpoints that are not wanted, and then the draft, which ends the run."""
        unwanted = [one for one in self.our_work() if one.name != "draft" and not keeps(one)]
        with ThreadPoolExecutor(REMOVED_AT_ONCE) as pool:
            list(pool.map(Location.remove, unwanted))
        if not any(address.startswith(self.frames.address) for address in self.reads):
            self.frames.remove()  # which a killed run may have left
        self._draft.remove()

    def our_work(self) -> Iterable[Location]:
        return (child for child in self.work.children() if OUR_WORK.fullmatch(child.name))

    def keep_digests(self, inputs: Iterable[Location]) -> None:
        """Save the known hashes of the inputs and results, so that no driver has to read them."""
        results = (file for name in self.digests() for file in (self.location / name).files())
        files = [*filter(Location.exists, results), *inputs]
        known = {file.address: (hash, file.stamp) for file in files if (hash := file.known_digest)}
        if self.work.exists():
            (self.work / DIGESTS).write(json.dumps(known).encode())

    def recall_digests(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            for address, (digest, stamp) in json.loads((self.work / DIGESTS).read()).items():
                Location(address).remember_digest(digest, stamp)

    def digests(self) -> dict[str, str]:
        """Map each file that the summary lists to its hash when it was written."""
        return dict((self.summary() or {"files": {}})["files"])

    def _swap(self, old: set[str], new_names: dict[str, str], files: list[Location]) -> None:
        """Prepare every move before the first removal, so that a failed copy harms nothing."""
        out = self.location
        with contextlib.ExitStack() as stack:
            steps = [
                stack.enter_context((out / name).moving(out / new_names[name]))
                if name in new_names
                else (out / name).remove
                for name in sorted(old, key=_is_links, reverse=True)
            ]
            steps += [stack.enter_context(file.moving(out / file.name)) for file in files]
            for step in steps:
                step()

    def _is_as_written(self, name: str) -> bool:
        file = self.location / name
        if not file.exists():
            return False
        if name == SUMMARY:
            summary = self.summary() or {}
            is_unsigned = summary.get("format") == 1 and "digest" not in summary
            return file.read() == _as_json(summary if is_unsigned else _signed(summary))
        digest = file.digest()
        return digest == self.digests().get(name, digest) or self._receipt(digest).exists()

    def _receipt(self, digest: str) -> Location:
        """This marker shows that new entities are ours if the run dies before its summary."""
        return self.work / f"published-{digest[:20]}"

    def _edited(self, names: Iterable[str]) -> set[str]:
        present = (name for name in names if (self.location / name).exists())
        return {name for name in present if not self._is_as_written(name)}

    def _replaced(self, kept: Collection[str]) -> set[str]:
        return self._ours() - {SUMMARY, ENTITIES, *kept}

    def _names_to_set_aside(self, kept: Collection[str]) -> dict[str, str]:
        """Map each edited file that would be replaced to a name such as golden-edited.csv."""
        taken, new_names = self.location.names(), {}
        overwritten = {SUMMARY, *self._draft.names()}
        for name in sorted(self._edited(self._replaced(kept) | (overwritten & self._ours()))):
            stem, _, ending = name.rpartition(".")
            new_names[name] = _free_name(f"{stem}-edited", ending, taken)
        return new_names

    def _ours(self) -> set[str]:
        """Return the files here that a run wrote, except workbooks that are answered or input."""
        listed = {SUMMARY, *self.digests()} if self.summary() else set()
        if self.is_ours():
            listed.add(ENTITIES)
        inputs = {name for name in listed if (self.location / name).address in self.reads}
        given = {name for name in inputs if name.endswith(".xlsx")}
        return (listed & self.location.names()) - self.answered() - given


def is_our_table(location: Location) -> bool:
    table = location.parent if OUR_PART.fullmatch(location.name) else location
    return table.name in ResultFolder(table.parent).digests()


def _as_json(summary: Summary) -> bytes:
    text = json.dumps(summary, indent=2, ensure_ascii=False)
    return text.encode(errors="backslashreplace") + b"\n"


def _signed(summary: Summary) -> Summary:
    """Add a hash of the summary's own content, so that an edit can be detected."""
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
