"""What one input file has: its columns, its ids, and splits that workers can read side by side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from pipeline.errors import Mistake, suggest
from pipeline.protocols.readers import Dialect, Note, TextTable
from pipeline.reading.columns import Vocabulary, vocabularies
from pipeline.reading.ids import find_id_column, is_plain_id
from pipeline.reading.tables import TextSplit, read_table, split_table
from pipeline.settings import RunSettings
from pipeline.storage.location import Location

NO_ID_COLUMN = "none"
ID_LIKE = re.compile(r"(?i:[\W_]id)$|[a-z]I[Dd]$")


class WronglyGuessedIds(Mistake):
    """A column looked like ids in one file of a source, but not in all of them together."""


@dataclass(frozen=True, eq=False)
class File:
    location: Location
    source: str
    names: list[str]
    id_column: str | None
    id_is_guessed: bool  # from its name, and from being filled and unique in this file
    delimiter: str | None
    advice: list[str]
    notes: list[str]  # those of its reader that do not come from its splits
    splits: list[TextSplit]  # none if it has to be read whole
    renamed: dict[str, str] = field(default_factory=dict)  # to its name in the common header


def opened(location: Location, settings: RunSettings, note: Note = lambda text: None) -> TextTable:
    return read_table(location, _dialect(settings), note, _reader(settings))


def describe(
    location: Location,
    source: str,
    settings: RunSettings,
    kept_ids: Sequence[str | None] | None,
    parts: int,
) -> File:
    """Find a file's columns and its ids, and cut it into about so many `parts`."""
    notes: list[str] = []
    table = opened(location, settings, notes.append)
    names, notes_on_opening = table.names, notes.copy()
    id_column = _id_column(location, table, settings, kept_ids)
    if (name := settings.source_column) is not None and name not in names:
        raise Mistake(f"{location} has no column {name!r}. {suggest(name, names)}")
    advice, likely = [], next(filter(ID_LIKE.search, names), None)
    if settings.id_column is None and id_column is None and likely:
        advice.append(
            f"The ids in {location} are row numbers. If no two records have the same "
            f"{likely!r}, pass it as --id-column, so that edited records keep their entity."
        )
    splits = split_table(location, _dialect(settings), parts, _reader(settings))
    named = [None, *(kept_ids or ()), *settings.columns_with_the_role_of_ids]
    is_guessed = not (settings.id_column or id_column in named or is_plain_id(id_column))
    about = is_guessed, table.delimiter, advice, notes_on_opening, splits
    return File(location, source, names, id_column, *about)


def vocabularies_of(location: Location, settings: RunSettings) -> dict[str, Vocabulary]:
    table = opened(location, settings)
    return vocabularies(table.names, table.batches)


def _id_column(
    location: Location,
    table: TextTable,
    settings: RunSettings,
    kept_ids: Sequence[str | None] | None,
) -> str | None:
    if (asked := settings.id_column) is None:
        kept = settings.columns_with_the_role_of_ids or kept_ids
        chosen = find_id_column(table.names, table.batches, kept)
        return None if chosen == settings.source_column else chosen
    listed = [asked, *map(str.strip, asked.split(","))]
    found = next((name for name in listed if name in table.names), None)
    if found is None and NO_ID_COLUMN not in listed:
        raise Mistake(f"{location} has no column {asked!r}. {suggest(asked, table.names)}")
    return found


def _dialect(given: RunSettings) -> Dialect:
    return Dialect(given.delimiter, given.header, given.quotes, given.sheet, given.encoding)


def _reader(settings: RunSettings) -> str | None:
    return "lines" if settings.layout == "lines" else None
