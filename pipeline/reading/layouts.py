"""Brings the columns of all input files under one header."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from pipeline.errors import Mistake, suggest
from pipeline.flow.rows import Table
from pipeline.protocols.readers import Dialect, Note, TextTable
from pipeline.reading.columns import Vocabulary, same_by_name, same_by_values, vocabularies
from pipeline.reading.ids import find_id_column
from pipeline.reading.sources import Source
from pipeline.reading.tables import distinct_names, read_table
from pipeline.settings import RunSettings
from pipeline.storage.location import Location

NO_ID_COLUMN = "none"
ID_LIKE = re.compile(r"(?i:[\W_]id)$|[a-z]I[Dd]$")


@dataclass(frozen=True)
class File:
    location: Location
    source: str
    names: list[str]
    id_column: str | None
    delimiter: str | None
    renamed: dict[str, str] = field(default_factory=dict)  # to its name in the common header


class Layout:
    """The input files, and which of their columns are compared (`evidence`) or only `carried`."""

    def __init__(
        self, sources: list[Source], settings: RunSettings, kept_ids: Sequence[str | None] | None
    ) -> None:
        self.settings, self.kept_ids = settings, kept_ids
        self.notes: list[str] = []
        self.wholes: dict[str, str] = {}  # such as `name`, for another file's `first` and `last`
        self.files: list[File] = []
        for source in sources:
            self.files += [self._describe(file, source.name) for file in source.files if file.size]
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

    def batches(self, file: File) -> Iterator[Table]:
        return self._open(file.location, self.notes.append).batches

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

    def _open(self, location: Location, note: Note = lambda text: None) -> TextTable:
        given = self.settings
        dialect = Dialect(given.delimiter, given.header, given.quotes, given.sheet, given.encoding)
        return read_table(location, dialect, note, "lines" if given.layout == "lines" else None)

    def _describe(self, location: Location, source: str) -> File:
        table = self._open(location)
        names, asked = table.names, self.settings.id_column
        if asked is None:
            kept = self.settings.columns_with_the_role_of_ids or self.kept_ids
            chosen = find_id_column(names, table.batches, kept)
            found = [chosen] if chosen and chosen != self.settings.source_column else []
        else:
            listed = [asked, *map(str.strip, asked.split(","))]
            found = [name for name in listed if name in names]
            if not found and NO_ID_COLUMN not in listed:
                raise Mistake(f"{location} has no column {asked!r}. {suggest(asked, names)}")
        if (name := self.settings.source_column) is not None and name not in names:
            raise Mistake(f"{location} has no column {name!r}. {suggest(name, names)}")
        likely = next(filter(ID_LIKE.search, names), None)
        if asked is None and not found and likely:
            self.notes.append(
                f"The ids in {location} are row numbers. If no two records have the same "
                f"{likely!r}, pass it as --id-column, so that edited records keep their entity."
            )
        return File(location, source, names, found[0] if found else None, table.delimiter)

    def _check(self) -> None:
        everything = [name for file in self.files for name in file.names]
        same = self.settings.same_columns
        for name in [*self.settings.ignore_columns, *same, *filter(None, same.values())]:
            if name not in everything:
                raise Mistake(f"There is no column {name!r}. {suggest(name, everything)}")
        for one, other in pairwise(self.files):
            together = self.settings.source_column or one.source == other.source
            if together and (one.id_column is None) != (other.id_column is None):
                raise Mistake(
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
        known: dict[str, Vocabulary] = {}
        for other in earlier:
            if wanted := {a: b for a, b in other.renamed.items() if b in free and b not in known}:
                found = vocabularies(other.names, self._open(other.location).batches)
                known |= {wanted[name]: found[name] for name in wanted}
        found = vocabularies(file.names, self._open(file.location).batches)
        same, wholes = same_by_values({name: found[name] for name in new}, known)
        self.wholes |= wholes
        matches = [f"{name!r} as {other!r}" for name, other in same.items()]
        matches += [f"{name!r} as a part of {whole!r}" for name, whole in wholes.items()]
        if matches:
            self.notes.append(
                f"By their values, the columns of {file.location} were matched: "
                f"{', '.join(matches)}. The setting same_columns overrules that."
            )
        return same
