"""Copies the input files' cells into Arrow files, on whichever machines can see them."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from pipeline.errors import Mistake
from pipeline.flow.flow import Flow
from pipeline.flow.rows import Table
from pipeline.flow.sink import Sink
from pipeline.protocols.readers import Note
from pipeline.reading.files import File, opened
from pipeline.reading.tables import TextSplit
from pipeline.settings import RunSettings
from pipeline.storage.location import Location

SAMPLED_IN_ALL, FEWEST_SAMPLED, MOST_SAMPLED = 2_048, 8, 256  # the last two are of one batch


class Batch(NamedTuple):
    """What the driver needs to know of a batch of rows that is stored."""

    name: str  # of its file in the sink
    height: int
    size: int  # in bytes
    first_blank_id: int | None
    step: int
    sample: list[tuple[str, ...]]  # every row at that step


class Loaded(NamedTuple):
    batches: list[Batch]
    notes: list[str]


def load(flow: Flow, sink: Sink, files: Sequence[File], settings: RunSettings) -> list[Loaded]:
    """Store each file. One that cannot be split, or with a split that fails, is read whole."""
    splits = [(file, split) for file in files for split in file.splits]
    sampled = min(max(SAMPLED_IN_ALL // (len(splits) + len(files)), FEWEST_SAMPLED), MOST_SAMPLED)
    store = partial(_store, sink, sampled)
    whole = {
        file: partial(store, _id_position(file), partial(_batches, file.location, settings))
        for file in files
    }
    tasks: list[tuple[File, Callable[[], Loaded | None]]]
    tasks = [(file, partial(_tried, store, _id_position(file), split)) for file, split in splits]
    tasks += [(file, whole[file]) for file in files if not file.splits]
    answers = flow.each_reading([(file.location, task) for file, task in tasks])

    loaded = {file: Loaded([], file.notes.copy() if file.splits else []) for file in files}
    failed = dict.fromkeys(file for (file, _), one in zip(tasks, answers, strict=True) if not one)
    for (file, _), answer in zip(tasks, answers, strict=True):
        if answer:
            loaded[file].batches.extend(answer.batches)
            loaded[file].notes.extend(answer.notes)
    again = flow.each_reading([(file.location, whole[file]) for file in failed])
    return list((loaded | dict(zip(failed, again, strict=True))).values())


def _id_position(file: File) -> int | None:
    return None if file.id_column is None else file.names.index(file.id_column)


def _batches(location: Location, settings: RunSettings, note: Note) -> Iterable[Table]:
    return opened(location, settings, note).batches


def _tried(store: Callable[..., Loaded], ids_at: int | None, split: TextSplit) -> Loaded | None:
    """A split cannot tell on which line a fault is, nor whether it has started inside a cell."""
    with contextlib.suppress(Mistake):
        return store(ids_at, split)
    return None


def _store(sink: Sink, sampled: int, ids_at: int | None, batches: TextSplit) -> Loaded:
    loaded = Loaded([], [])
    for rows in batches(loaded.notes.append):
        step = rows.height // sampled + 1
        about = int(rows.estimated_size()), _first_blank(rows, ids_at), step
        sample = rows.gather_every(step).rows()
        loaded.batches.append(Batch(sink.write(0, rows), rows.height, *about, sample))
    return loaded


def _first_blank(rows: Table, column: int | None) -> int | None:
    if column is None:
        return None
    return next(iter((rows.to_series(column).str.strip_chars() == "").arg_true()), None)
