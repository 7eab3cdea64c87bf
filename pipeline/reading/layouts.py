"""Brings the columns of all input files under one header."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

from pipeline.errors import Mistake, suggest
from pipeline.flow.flow import Flow
from pipeline.reading.columns import same_by_name, same_by_values
from pipeline.reading.files import File, WronglyGuessedIds, describe, vocabularies_of
from pipeline.reading.sources import Source
from pipeline.reading.tables import distinct_names
from pipeline.settings import RunSettings
from pipeline.storage.location import Location

T = TypeVar("T")


class Layout:
    """The input files, and which of their columns are compared (`evidence`) or only `carried`."""

    def __init__(
        self,
        sources: list[Source],
        settings: RunSettings,
        kept_ids: Sequence[str | None] | None,
        flow: Flow | None = None,
    ) -> None:
        """With a `flow`, its workers open the files, and cut them into splits."""
        self.settings, self.flow = settings, flow
        self.wholes: dict[str, str] = {}  # such as `name`, for another file's `first` and `last`
        files = [(file, source.name, file.size) for source in sources for file in source.files]
        parts = flow.parts_for if flow else lambda size: 1
        tasks = [
            (file, partial(describe, file, source, settings, kept_ids, parts(size)))
            for file, source, size in files
            if size
        ]
        self.files: list[File] = self._each_reading(tasks)
        self.notes = [advice for file in self.files for advice in file.advice]
        self._check()
        self.columns: list[str] = []
        for file in self.files:
            self._unite(file)
        ignore = settings.ignore_columns
        ignored = {file.renamed.get(name) for file in self.files for name in ignore}
        self.evidence = [name for name in self.columns if name not in ignored]
        self.carried = [name for name in self.columns if name in ignored]
        if not self.evidence:
            raise Mistake(
                f"{self.files[0].location} has no column to compare besides "
                f"{', '.join(map(repr, self.files[0].names))}. Check --delimiter and --id-column."
            )

    @property
    def has_several_sources(self) -> bool:
        names = {file.source for file in self.files}
        return len(names) > 1 or self.settings.source_column is not None

    def described(self) -> dict[str, Any]:
        """Return the fields of an `InputTable` that describe the columns."""
        discovered = {}
        for setting in ("id_column", "delimiter"):
            values = {getattr(file, setting) for file in self.files}
            if len(values) == 1 and all(values):
                discovered[setting] = values.pop()
        return {
            "columns": self.evidence,
            "aliases": {a: b for file in self.files for a, b in file.renamed.items() if a != b},
            "wholes": self.wholes,
            "header": self._header(),
            "id_columns": {file.source: file.id_column for file in self.files},
            "discovered": discovered,
            "has_several_sources": self.has_several_sources,
            "source_column": self.settings.source_column,
            "notes": self.notes,
        }

    def _header(self) -> dict[str, tuple[str, str]]:
        """Map each result column, in the user's order, to the record field that holds it."""
        first, by_column = self.files[0], self.settings.source_column
        own = [(name, "cells" if name in self.evidence else "carried") for name in self.columns]
        keys = [(first.id_column, "id"), (by_column, "source")]
        columns = [(name, home) for name, home in keys if name] + own
        positions = {name: at for at, name in enumerate(first.names)}
        columns.sort(key=lambda column: positions.get(column[0], len(positions)))
        if not first.id_column and any(file.id_column for file in self.files):
            columns.append(("id", "id"))
        if self.has_several_sources and not by_column:
            columns.append(("source", "source"))
        names = distinct_names([name for name, _ in columns])
        return {name: (home, key) for name, (key, home) in zip(names, columns, strict=True)}

    def _each_reading(self, tasks: Sequence[tuple[Location, Callable[[], T]]]) -> list[T]:
        return self.flow.each_reading(tasks) if self.flow else [task() for _, task in tasks]

    def _check(self) -> None:
        everything = [name for file in self.files for name in file.names]
        same = self.settings.same_columns
        for name in [*self.settings.ignore_columns, *same, *filter(None, same.values())]:
            if name not in everything:
                raise Mistake(f"There is no column {name!r}. {suggest(name, everything)}")
        for one, other in pairwise(self.files):
            together = self.settings.source_column or one.source == other.source
            if together and (one.id_column is None) != (other.id_column is None):
                raise (WronglyGuessedIds if one.id_is_guessed or other.id_is_guessed else Mistake)(
                    f"Only one of {one.location} and {other.location} has ids. "
                    "Give both an id column."
                )

    def _unite(self, file: File) -> None:
        """Add a file's columns to the header. One that matches an earlier one takes its name."""
        own = [n for n in file.names if n not in (file.id_column, self.settings.source_column)]
        asked = {name: self.settings.same_columns.get(name) or name for name in own}
        if len(set(asked.values())) < len(own):
            raise Mistake(f"same_columns would make two columns of {file.location} into one.")
        by_name = same_by_name(asked.values(), self.columns)
        renamed = {name: by_name.get(asked[name], asked[name]) for name in own}
        earlier = self.files[: self.files.index(file)]
        if twin := next((other for other in earlier if other.names == file.names), None):
            renamed = twin.renamed
        elif earlier:
            decided = {*self.settings.same_columns, *self.settings.ignore_columns}
            new = [name for name in own if name not in decided and asked[name] not in by_name]
            free = set(self.columns) - decided - set(renamed.values())
            if new and free:
                renamed |= self._by_values(file, new, earlier, free)
        file.renamed.update(renamed)
        self.columns = list(dict.fromkeys([*self.columns, *renamed.values()]))

    def _by_values(
        self, file: File, new: list[str], earlier: list[File], free: set[str]
    ) -> dict[str, str]:
        holders: dict[str, tuple[Location, str]] = {}  # the first file with each free column
        for other in earlier:
            for own, shared in other.renamed.items():
                if shared in free:
                    holders.setdefault(shared, (other.location, own))
        files = list(dict.fromkeys([file.location, *(holder for holder, _ in holders.values())]))
        tasks = [(one, partial(vocabularies_of, one, self.settings)) for one in files]
        found = dict(zip(files, self._each_reading(tasks), strict=True))
        known = {shared: found[holder][own] for shared, (holder, own) in holders.items()}
        same, wholes = same_by_values({name: found[file.location][name] for name in new}, known)
        self.wholes |= wholes
        matches = [f"{name!r} as {other!r}" for name, other in same.items()]
        matches += [f"{name!r} as a part of {whole!r}" for name, whole in wholes.items()]
        if matches:
            self.notes.append(
                f"By their values, the columns of {file.location} were matched: "
                f"{', '.join(matches)}. The setting same_columns overrules that."
            )
        return same
