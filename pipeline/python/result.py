"""What `wash` and `link` return."""

import html
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from pipeline import terminal
from pipeline.errors import Mistake
from pipeline.python.explanation import Explanation, run_explain
from pipeline.python.inputs import Data
from pipeline.python.running import in_session
from pipeline.python.schema import Schema, typed
from pipeline.registry import installed
from pipeline.results.writing import read_ours
from pipeline.storage.location import Location
from pipeline.workspace.folder import ENTITIES, ResultFolder


@dataclass(frozen=True, repr=False)
class Result:
    """A finished run. `out` is its folder, and `summary` is what summary.json holds."""

    out: str
    summary: dict[str, Any]
    _schema: Schema = field(default=Schema(), compare=False)
    _frames: Data | None = field(default=None, compare=False)  # which the folder cannot name
    _session: Any = field(default=None, compare=False)  # if a Spark DataFrame was given
    _spark_frames: dict[object, Any] = field(default_factory=dict, compare=False)

    @property
    def links(self) -> Any:
        """Every record with its cluster and entity."""
        return self.table("links")

    def table(self, name: str) -> Any:
        """Return `golden`, `cleaned` or another table, with typed columns.

        It is a Spark DataFrame if the run was given one, and otherwise a Polars data frame.
        """
        return self.spark(name, self._session) if self._session else self.polars(name)

    def polars(self, name: str) -> pl.DataFrame:
        """Read a table into this process."""
        table = read_ours(self._file(name))
        return typed(table, self._schema.kinds(name, table.columns))

    def spark(self, name: str, session: Any) -> Any:
        """Return a table as a lazy Spark DataFrame of this session, which its workers read."""
        from pipeline.python.spark_tables import SparkTable

        table = SparkTable.at(self._file(name))
        if (key := (name, table.digest, session)) not in self._spark_frames:
            self._spark_frames[key] = table.frame(session, self._schema)
        return self._spark_frames[key]

    def explain(self, id: object, other: object = None) -> Explanation:
        """Say why a record is in its cluster or, given another, why they are together or apart."""
        self._check_folder()
        ids = [id] if other is None else [id, other]
        with in_session(self._session):
            return run_explain(self._frames or Data.of(None), ids, {"out": self.out})

    def __repr__(self) -> str:
        suffixes = tuple(f".{writer.name}" for writer in installed().of_kind("writer"))
        files = [name for name in self.summary["files"] if name != ENTITIES]
        tables = sorted(name.rpartition(".")[0] for name in files if name.endswith(suffixes))
        lines = [
            *terminal.overview(self.summary),
            *(f"Doubt     {text}" for text in self.summary.get("doubts", [])),
            *(f"Warning   {text}" for text in self.summary["warnings"]),
            f"Tables    {', '.join(tables)}",
            f"Results   {self.out}",
        ]
        return terminal.printable("\n".join(lines))

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def _file(self, name: str) -> Location:
        files = [str(file) for file in self.summary["files"] if file.rpartition(".")[0] == name]
        if not files:
            raise Mistake(f"{self.out} has no table {name!r}.")
        self._check_folder()
        return Location(self.out) / files[0]

    def _check_folder(self) -> None:
        now = ResultFolder(Location(self.out)).summary()
        if now and now.get("input") != self.summary["input"]:
            raise Mistake(
                f"{self.out} now holds the result of another input. Give each run its own `out`."
            )
