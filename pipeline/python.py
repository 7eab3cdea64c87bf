"""`pipeline.wash`, `link` and `query`: the same runs, from Python."""

import contextlib
import json
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import Mistake, explaining_storage
from pipeline.graph.runner import evaluated
from pipeline.reading.tables import distinct_names
from pipeline.results.writing import read_ours
from pipeline.storage.location import Location
from pipeline.tasks.job import Job
from pipeline.tasks.processes import run_here
from pipeline.tasks.query import Prepared
from pipeline.tasks.wash import Link, Wash

J = TypeVar("J", bound=Job)


@dataclass(frozen=True)
class Result:
    out: str
    summary: dict[str, Any]

    @property
    def links(self) -> pl.DataFrame:
        return self.table("links").with_columns(pl.col("confidence").cast(pl.Float64))

    def table(self, name: str) -> pl.DataFrame:
        """`golden`, `cleaned` or another of the result's tables, with each CSV cell as text."""
        files = [file for file in self.summary["files"] if file.rpartition(".")[0] == name]
        if not files:
            raise Mistake(f"{self.out} has no table {name!r}.")
        return read_ours(Location(self.out) / files[0])


def wash(data: object = None, **settings: Any) -> Result:
    """Wash a path, a list of paths, or a pandas, Polars or Arrow table.

    Takes `config`, `parms`, and any setting as a config file would give it. A failure is raised:
    `Mistake` for bad input, and a plugin's own exception as it was.
    """
    return _result(Wash, data, settings)


def link(data: object = None, **settings: Any) -> Result:
    """The same up to the links, with no cleaning."""
    return _result(Link, data, settings)


def query(data: object, sql: str, **settings: Any) -> Iterator[dict[str, Any]]:
    """The answers to a query, each as soon as it is certain. The last one also writes answers.csv.

    VOTE gives text. The other aggregates give numbers, unless that would lose a digit.
    """

    def rows() -> Iterator[dict[str, Any]]:
        with _task(Prepared, data, settings, sql=sql) as task, explaining_storage():
            run_here(task)
            graph = task.ready
            names, aggregates = zip(*graph.statement.selected, strict=True)
            with evaluated(graph.session(), graph.plan) as session:
                yield {}
                for answer in session.answers():
                    values = map(_typed, answer, (function for function, _ in aggregates))
                    yield dict(zip(distinct_names(list(names)), values, strict=True))
            task.start()
            task.add_answers(graph, session)

    next(found := rows())  # so that a mistake is raised by this call
    return found


def _result(kind: type[Link], data: object, settings: dict[str, Any]) -> Result:
    with _task(kind, data, settings) as task:
        folder = task.plan().folder
        run_here(task)
    return Result(folder.location.address, folder.summary() or {})


def _typed(text: str | None, function: str) -> Any:
    plain = re.fullmatch(r"\s*[-+]?(0|[1-9]\d{0,14})(\.\d*)?(e[-+]\d+)?\s*", text or "", re.ASCII)
    if text is None or function == "VOTE" or (function in ("MIN", "MAX") and not plain):
        return text
    return int(text) if function == "COUNT" else float(text)


@contextlib.contextmanager
def _task(kind: type[J], data: object, settings: dict[str, Any], **own: Any) -> Iterator[J]:
    for name in ("config", "parms"):
        own |= {name: os.fspath(path)} if (path := settings.pop(name, None)) else {}
    with _as_paths(data) as paths:
        given = {**settings, "data": paths} if paths else settings
        task = kind(settings=json.dumps(given, default=_plain, ensure_ascii=False), **own)
        try:
            yield task
        finally:
            task.end()


def _plain(value: Any) -> object:
    """A path, or a NumPy or pandas value, as JSON can hold it."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


@contextlib.contextmanager
def _as_paths(data: Any) -> Iterator[list[str]]:
    if data is None or isinstance(data, str | os.PathLike | list | tuple):
        paths = data if isinstance(data, list | tuple) else [data]
        yield [os.fspath(path) for path in paths if path is not None]
        return
    with tempfile.TemporaryDirectory(prefix="dwm-") as folder:
        path = Path(folder, "data.parquet")
        pq.write_table(_as_arrow(data), path)
        yield [str(path)]


def _as_arrow(frame: Any) -> pa.Table:
    if type(frame).__module__.startswith("pandas") and hasattr(frame, "columns"):
        if any(
            name and name not in frame.columns for name in frame.index.names
        ):  # a named index is data, most often the ids
            frame = frame.reset_index(allow_duplicates=True)
        # Arrow refuses a column of mixed types, and pandas keeps those as objects.
        columns = [c.astype("string") if c.dtype == object else c for _, c in frame.items()]
        return pa.table(
            [pa.array(column) for column in columns], names=list(map(str, frame.columns))
        )
    if not hasattr(frame, "__arrow_c_stream__"):
        raise Mistake(f"wash() takes a path or a data frame, not a {type(frame).__name__}.")
    return pa.table(frame)
