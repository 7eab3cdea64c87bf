"""Reads JSON objects, one on each line or all in a list. Nested keys become `outer.inner`."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from pipeline.api import (
    Dialect,
    Location,
    Mistake,
    Note,
    Reader,
    TextTable,
    check_columns,
    note_encoding,
    open_text,
    read_lines,
    suggest,
)

from .headers import batched, numbered_columns

SPACE = re.compile(r"\s*")

DEEPEST = 20


class Json(Reader):
    """JSON: an object on each line, a list of objects, or an object that wraps such a list."""

    name = "json"
    endings = (".json", ".jsonl", ".ndjson")

    def read(self, file: Location, dialect: Dialect, note: Note) -> TextTable:
        """Every key is a column. The dialect's `sheet` chooses among a wrapper's lists."""
        note_encoding(file, dialect.encoding, note)
        names: dict[str, str] = {}
        for record in _records(file, dialect.encoding, dialect.sheet, note):
            names |= dict.fromkeys(record, "")
            check_columns(file, len(names))
        if not names:
            raise Mistake(f"{file} is blank: it has no record with a key. Export it again.")

        records = _records(file, dialect.encoding, dialect.sheet, lambda text: None)
        rows = (list((names | record).values()) for record in records if record)
        batches = (numbered_columns(batch, len(names)) for batch in batched(rows))
        return TextTable(list(names), batches)


def _records(
    location: Location, encoding: str | None, key: str | None, note: Note
) -> Iterator[dict[str, str]]:
    values = _values(location, encoding)
    first = list(itertools.islice(values, 2))
    if len(first) == 1:  # the file is one document
        line, document = first[0]
        with _explaining(location, line):
            first = [(line, record) for record in _unwrapped(location, document, key, note)]
    for line, record in itertools.chain(first, values):
        with _explaining(location, line):
            if not isinstance(record, dict):
                raise ValueError("a record should be an object")
            cells = _unique_keys(list(_cells("", record, 0)))
        yield cells


def _values(location: Location, encoding: str | None) -> Iterator[tuple[int, Any]]:
    """Yield each JSON value with the line on which it starts. Numbers stay as written."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=_unique_keys)
    first = next(read_lines(location, encoding), (1, ""))[1].strip()
    if first.startswith("{") and first.endswith("}"):  # so the file need not be held at once
        for line, text in read_lines(location, encoding):
            with _explaining(location, line):
                value = decoder.decode(text)
            yield line, value
        return
    with open_text(location, encoding) as stream:
        text = stream.read()
    line, start, end = 1, 0, 0
    while (space := SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        with _explaining(location, line, counted_from=1):
            value, end = decoder.raw_decode(text, start)
        yield line, value


def _unwrapped(file: Location, document: Any, key: str | None, note: Note) -> list[Any]:
    """Return the records of one JSON value: a list, an object around a list, or one record."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = dict(_lists_of_objects(document))
    chosen = [key] if key in lists else list(lists)
    if len(chosen) > 1:
        raise Mistake(
            f"{file} has several lists. Name one with --sheet. {suggest(key or '', lists)}"
        )
    if chosen:
        note(f"{file}: the records were taken from its list {chosen[0]!r}.")
        return lists[chosen[0]]
    if document and not any(isinstance(value, str) for value in document.values()):
        raise Mistake(f"{file} has no list of records. Save it as a list with an object for each.")
    return [document]


def _lists_of_objects(document: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", found) for inner, found in _lists_of_objects(value))
        elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
            yield key, value


@contextlib.contextmanager
def _explaining(location: Location, line: int, counted_from: int | None = None) -> Iterator[None]:
    """Turn parsing errors into mistakes. `counted_from` is where the parser's text starts."""
    try:
        yield
    except json.JSONDecodeError as error:
        where = f"{location}, line {(counted_from or line) + error.lineno - 1}"
        raise Mistake(f"{where}, is not a whole JSON record: {error.msg}.") from None
    except UnicodeError:
        raise Mistake(f"{location}, line {line}: a \\u escape is half a character.") from None
    except RecursionError:
        raise Mistake(f"{location}, line {line}, is nested over {DEEPEST} deep.") from None
    except ValueError as error:
        raise Mistake(f"{location}, line {line}: {error}.") from None


def _unique_keys(items: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(items)) < len(items):
        raise ValueError("a record has the same key twice")
    return found


def _cells(name: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
    if depth > DEEPEST:
        raise RecursionError
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _cells(f"{name}.{key}" if depth else key, inner, depth + 1)
    elif isinstance(value, list):
        yield name, " ".join(text for item in value for _, text in _cells("", item, depth + 1))
    else:
        text = value if isinstance(value, str) else {True: "true", False: "false"}.get(value, "")
        (name + text).encode()  # raises UnicodeError for a lone surrogate
        yield name, text
