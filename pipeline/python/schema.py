"""Which type each column of each result table has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from pipeline.history import MEASURES
from pipeline.planning.plan import Plan
from pipeline.python.types import FILE_CELLS, ColumnType, Types, common_type
from pipeline.reading.files import File
from pipeline.reading.layouts import Layout
from pipeline.settings import RunSettings
from pipeline.storage.location import Location

INTEGER, FLOAT, TEXT = pl.Int64(), pl.Float64(), ColumnType(pl.String())
Kinds = dict[str, ColumnType | pl.DataType]  # of a table's columns; the rest stay as they are


@dataclass(frozen=True)
class Schema:
    """The types of the user's columns. Those that are not listed are a file's, and stay text."""

    columns: dict[str, ColumnType] = field(default_factory=dict)  # as `cleaned` has them
    golden_columns: list[ColumnType] = field(default_factory=list)
    id: ColumnType = TEXT
    source: ColumnType = FILE_CELLS
    record_name: ColumnType = TEXT  # an id, or `source:id` where there are several sources

    @classmethod
    def of(cls, plan: Plan, frames: Mapping[Location, Types], reading: RunSettings) -> Self:
        """Find the types, while the frames' files still exist."""
        if not frames:
            return cls()
        # Where the run has settled on one id column, no row is read again to find it.
        ids = list({*(plan.folder.summary() or {}).get("id_columns", {}).values()})
        layout = Layout(plan.sources, reading, ids if len(ids) == 1 else plan.ids_to_keep)
        by_source = {source.name: frames.get(source.location) for source in plan.sources}

        def type_of(home: str, name: str = "") -> ColumnType:
            found = (_type_in(file, by_source[file.source], home, name) for file in layout.files)
            return common_type([one for one in found if one])

        by_column, several = plan.settings.source_column, layout.has_several_sources
        header = layout.described()["header"]
        columns = {name: type_of(*place) for name, place in header.items() if place[0] != "source"}
        golden = [one for name, one in columns.items() if header[name][0] != "id" or not several]
        source = type_of("source", by_column) if by_column else FILE_CELLS
        columns |= {name: source for name, (home, _) in header.items() if home == "source"}
        return cls(columns, golden, type_of("id"), source, TEXT if several else type_of("id"))

    def kinds(self, name: str, columns: Sequence[str]) -> Kinds:
        """Return the types of the columns of the result's table of this name."""
        # Ours are found by name. A user's column of the same name has been given a number.
        types = self._our_columns().get(name, {})
        if name == "cleaned":
            types = dict(self.columns)
        elif name == "golden":
            theirs = columns[len(columns) - len(self.golden_columns) :]
            types |= zip(theirs, self.golden_columns, strict=True)
        elif name == "origins":
            types = dict.fromkeys(columns[1:], self.record_name)
        return {column: types[column] for column in columns if column in types}

    def _our_columns(self) -> dict[str, Kinds]:
        name = self.record_name
        shares = dict.fromkeys(["filled", "diversity", "grouping"], FLOAT)
        return {
            "links": {"id": self.id, "cluster": name, "confidence": FLOAT, "source": self.source},
            "changes": {"previous": TEXT, "records": INTEGER},
            "golden": {"cluster": name, "size": INTEGER, "certainty": FLOAT},
            "corrections": {"record": name},
            "conflicts": {"origin": name, "record": name},
            "merges": {"keep": name, "merge": name},
            "clashes": {"left": name, "right": name},
            "history": {**dict.fromkeys(["run", *MEASURES], INTEGER), "match_rate": FLOAT},
            "pairs": {"left": name, "right": name, "score": FLOAT},
            "matches": {
                "id": name,
                "match": TEXT,
                "entity": TEXT,
                "runner_up": TEXT,
                "score": FLOAT,
                "runner_up_score": FLOAT,
            },
            "profile": {"rank": INTEGER, "distinct": INTEGER, **shares, "fillers": TEXT},
        }


def typed(table: pl.DataFrame, kinds: Kinds) -> pl.DataFrame:
    return pl.DataFrame([_converted(column, kinds.get(column.name)) for column in table])


def _type_in(file: File, frame: Types | None, home: str, name: str) -> ColumnType | None:
    """Return the type that one source gives a column of the results, or None if it has none."""
    if home == "id":
        own = file.id_column
    elif home == "source":
        own = name
    elif (own := next((own for own in file.renamed if file.renamed[own] == name), None)) is None:
        return None
    if frame is None:
        return FILE_CELLS
    return ColumnType(INTEGER) if own is None else frame.get(own, TEXT)


def _converted(column: pl.Series, kind: ColumnType | pl.DataType | None) -> pl.Series:
    if kind is None:
        return column
    if isinstance(kind, ColumnType):
        return kind.restore(column.cast(pl.String))
    return (column.replace("", None) if column.dtype == pl.String else column).cast(kind)
