"""The functions of `pipeline`. Each runs the task of its name in the caller's process."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from pipeline.errors import Mistake, explaining_storage
from pipeline.graph.runner import evaluated
from pipeline.planning.digests import leaving_files_to_workers
from pipeline.python.explanation import Explanation, run_explain
from pipeline.python.inputs import Data
from pipeline.python.result import Result
from pipeline.python.running import task_for
from pipeline.python.schema import Schema
from pipeline.reading.tables import distinct_names
from pipeline.tasks.job import Job
from pipeline.tasks.join import QuietJoin
from pipeline.tasks.match import QuietMatch
from pipeline.tasks.processes import run_here
from pipeline.tasks.profile import QuietProfile
from pipeline.tasks.query import Prepared
from pipeline.tasks.wash import Link, Wash


def wash(data: object = None, **settings: Any) -> Result:
    """Link and clean the records of `data`, and return the result.

    `data` is a path, a database, or a pandas, Polars, Arrow or Spark table; or a list of those, or
    a dict whose keys name them. The keywords are `config`, `parms`, and any setting as a config
    file would give it. With `out` and no `data`, `add` and `remove` change that result.
    Bad input raises `Mistake`, and a plugin's own exception is raised as it was.
    """
    return _result(Wash, data, settings)


def link(data: object = None, **settings: Any) -> Result:
    """Link the records without cleaning them. It takes and returns what `wash` does."""
    return _result(Link, data, settings)


def explain(data: object = None, ids: object = (), **settings: Any) -> Explanation:
    """Say why one record is in its cluster, or why two are together or apart.

    `ids` is one id or a list of two. A result in `out` gives the settings and, for files, the data.
    """
    return run_explain(Data.of(data), ids if isinstance(ids, list | tuple) else [ids], settings)


def match(data: object, against: object, **settings: Any) -> pl.DataFrame:
    """Return each row of `data` beside its best match in `against`, which stays as it is.

    That is a result or its folder, a path or a data frame. `match` is null where no record is good
    enough. No file is kept unless `out` is given.
    """
    reference = Data.of(against.out if isinstance(against, Result) else against)
    if len(reference.items) != 1:
        raise Mistake("Give one reference to match against: a result, a path or a data frame.")
    return _table(QuietMatch, data, settings, against=reference)


def profile(data: object = None, **settings: Any) -> pl.DataFrame:
    """Return a row that describes each column of `data`. No file is kept unless `out` is given."""
    return _table(QuietProfile, data, settings)


def join(
    data: object = None,
    column: str | Sequence[str] | None = None,
    *,
    measure: str | None = None,
    threshold: float | None = None,
    **settings: Any,
) -> pl.DataFrame:
    """Return `left`, `right` and `score` for the records with similar cells in `column`.

    `measure` is edit, jaccard, cosine or dice. `threshold` is the greatest edit distance, or the
    least similarity. No file is kept unless `out` is given.
    """
    columns = column if column is None or isinstance(column, str) else ",".join(column)
    limit = None if threshold is None else str(threshold)
    return _table(QuietJoin, data, settings, column=columns, measure=measure, threshold=limit)


def query(data: object, sql: str, **settings: Any) -> Iterator[dict[str, Any]]:
    """Yield each answer to a query as soon as it is certain. The last one also writes answers.csv.

    VOTE gives text. The other aggregates give numbers, unless that would lose a digit.
    """

    def rows() -> Iterator[dict[str, Any]]:
        prepared = task_for(Prepared, Data.of(data), settings, sql=sql)
        with prepared as (task, _), explaining_storage():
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


def _result(kind: type[Job], data: object, settings: dict[str, Any], **flags: Any) -> Result:
    given = Data.of(data)
    with task_for(kind, given, settings, **flags) as (task, frames):
        with leaving_files_to_workers():  # Only its settings and sources are needed here.
            plan = task.plan()
        run_here(task)
        given_settings = plan.settings
        reading = (
            given_settings.for_reading_alone if kind is QuietMatch else given_settings.for_reading
        )
        schema = Schema.of(plan, frames.types, reading())
    # Spark would compute its frames again, and they might have changed.
    kept = given if frames.types and not frames.session else None
    return Result(plan.out.address, plan.folder.summary() or {}, schema, kept, frames.session)


def _table(
    kind: type[QuietJoin | QuietMatch | QuietProfile],
    data: object,
    settings: dict[str, Any],
    **flags: Any,
) -> pl.DataFrame:
    with tempfile.TemporaryDirectory(prefix="dwm-") as folder:
        if not settings.get("out"):
            settings = {"format": "parquet", **settings, "out": folder}
        return _result(kind, data, settings, **flags).polars(kind.table_name)


def _typed(text: str | None, function: str) -> Any:
    plain = re.fullmatch(r"\s*[-+]?(0|[1-9]\d{0,14})(\.\d*)?(e[-+]\d+)?\s*", text or "", re.ASCII)
    if text is None or function == "VOTE" or (function in ("MIN", "MAX") and not plain):
        return text
    return int(text) if function == "COUNT" else float(text)
