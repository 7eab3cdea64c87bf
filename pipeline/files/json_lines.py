"""JSON objects, one on each line or all in a list. A nested key is the column `outer.inner`."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from pipeline.errors import Mistake
from pipeline.files.limits import DEEPEST, check_columns
from pipeline.files.text import open_text, read_lines
from pipeline.flow.rows import Table
from pipeline.storage.place import Place

ROWS_IN_A_BATCH = 20_000


def read_json(place: Place) -> tuple[list[str], Iterator[Table]]:
    """The keys of all the records, and the records in batches with numbered columns."""
    names: dict[str, str] = {}
    for record in _records(place):
        names |= dict.fromkeys(record, "")
        check_columns(place, len(names))
    if not names:
        raise Mistake(f"{place} is blank: it has no record with a key. Export it again.")

    def batches() -> Iterator[Table]:
        rows = (list((names | record).values()) for record in _records(place) if record)
        schema = {str(column): pl.String for column in range(len(names))}
        while batch := list(itertools.islice(rows, ROWS_IN_A_BATCH)):
            yield Table(batch, schema, orient="row")

    return list(names), batches()


def _records(place: Place) -> Iterator[dict[str, str]]:
    with open_text(place) as stream:
        is_list = (start := stream.read(1000)).lstrip().startswith("[")
        texts = [(1, start + stream.read())] if is_list else read_lines(place)
    for line, text in texts:
        try:
            # Numbers stay as they were written.
            found = json.loads(text, parse_int=str, parse_float=str, object_pairs_hook=_once_each)
            for record in found if is_list else [found]:
                if not isinstance(record, dict):
                    raise ValueError("a record should be an object")
                yield _once_each(list(_cells("", record, 0)))
        except json.JSONDecodeError as error:
            where = f"{place}, line {line + error.lineno - 1}"
            raise Mistake(f"{where}, is not a whole JSON record: {error.msg}.") from None
        except UnicodeError:
            raise Mistake(f"{place}, line {line}: a \\u escape is half a character.") from None
        except RecursionError:
            raise Mistake(f"{place}, line {line}, is nested over {DEEPEST} deep.") from None
        except ValueError as error:
            raise Mistake(f"{place}, line {line}: {error}.") from None


def _once_each(items: list[tuple[str, Any]]) -> dict[str, Any]:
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
        (name + text).encode()  # which refuses a lone surrogate
        yield name, text
