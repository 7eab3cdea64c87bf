"""Read: the sources as one data set of records, numbered in an order that rows cannot change."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from pipeline.errors import Mistake, suggest
from pipeline.files.delimited import Dialect
from pipeline.files.headers import ID_COLUMNS
from pipeline.files.place import Place
from pipeline.files.sources import Source
from pipeline.files.tables import TextTable, read_id_lines, read_table
from pipeline.flow.rows import Table
from pipeline.flow.stored import Stored
from pipeline.flow.work import Outcome, Work
from pipeline.settings import RunSettings

NO_ID_COLUMN = "none"
SAMPLES_IN_A_BATCH = 256


def read(work: Work, sources: list[Source], settings: RunSettings) -> Outcome:
    reader = _Reader(sources, settings)
    loaded = work.load(reader.batches())
    records = _in_order(work, loaded, reader.samples, work.parts_for(reader.bytes))
    several = len(sources) > 1 or settings.source_column is not None
    _refuse_repeated_ids(records, several)
    id_columns = {file.source: file.id_column for file in reader.files}
    facts = {
        "records": records.size,
        "bytes": reader.bytes,
        "columns": reader.evidence,
        "id_columns": id_columns,
        "discovered": _discovered(reader.files),
        "several_sources": several,
        "notes": reader.notes,
    }
    return Outcome(records, facts)


@dataclass(frozen=True)
class _File:
    place: Place
    source: str
    names: list[str]
    id_column: str | None
    delimiter: str | None


def _discovered(files: list[_File]) -> dict[str, str]:
    """The settings that were found from the files, where all of them agree."""
    found = {name: {getattr(file, name) for file in files} for name in ("id_column", "delimiter")}
    return {
        name: values.pop() for name, values in found.items() if len(values) == 1 and all(values)
    }


class _Reader:
    """Streams the files, giving all of their rows the same columns."""

    def __init__(self, sources: list[Source], settings: RunSettings) -> None:
        self.settings = settings
        self.notes: list[str] = []
        self.samples: list[str] = []
        self.bytes = 0
        self.files = [
            self._describe(place, source.name)
            for source in sources
            for place in source.files
            if place.size
        ]
        self.evidence = self._evidence()
        for one, other in pairwise(self.files):
            together = settings.source_column or one.source == other.source
            if together and (one.id_column is None) != (other.id_column is None):
                raise Mistake(
                    f"Only one of {one.place} and {other.place} has ids. Give both an id column."
                )
        self.notes.clear()  # the files will be opened again

    def batches(self) -> Iterator[Table]:
        line, rows = 0, dict.fromkeys((file.source for file in self.files), 0)
        for file in self.files:
            for batch in self._open(file.place).batches:
                self.bytes += int(batch.estimated_size())
                # A source that a column names may span the files, so its rows are numbered in all.
                row = line if self.settings.source_column else rows[file.source]
                yield self._records(file, batch, line, row)
                line += batch.height
                rows[file.source] += batch.height
        if not line:
            empty = Table(schema={str(i): pl.String for i in range(len(self.files[0].names))})
            yield self._records(self.files[0], empty, 0, 0)

    def _open(self, place: Place) -> TextTable:
        delimiter, header = self.settings.delimiter, self.settings.header
        if self.settings.layout == "lines":
            return read_id_lines(place, delimiter or ",", header is not False, self.notes.append)
        return read_table(
            place, Dialect(delimiter, header, self.settings.quotes), self.notes.append
        )

    def _describe(self, place: Place, source: str) -> _File:
        table = self._open(place)
        names, wanted = table.names, self.settings.id_column
        if wanted is None:
            usual = (name for known in ID_COLUMNS for name in names if name.lower() == known)
            wanted = next(usual, None)
        elif wanted == NO_ID_COLUMN and wanted not in names:
            wanted = None
        for name in (wanted, self.settings.source_column):
            if name is not None and name not in names:
                raise Mistake(f"{place} has no column {name!r}. {suggest(name, names)}")
        return _File(place, source, names, wanted, table.delimiter)

    def _evidence(self) -> list[str]:
        everything = [name for file in self.files for name in file.names]
        for name in self.settings.ignore_columns:
            if name not in everything:
                raise Mistake(f"There is no column {name!r} to ignore. {suggest(name, everything)}")
        apart = {self.settings.source_column, *self.settings.ignore_columns}
        evidence = dict.fromkeys(
            name
            for file in self.files
            for name in file.names
            if name != file.id_column and name not in apart
        )
        if not evidence:
            raise Mistake(
                f"{self.files[0].place} has no column to compare besides "
                f"{', '.join(map(repr, self.files[0].names))}. Check --delimiter and --id-column."
            )
        return list(evidence)

    def _records(self, file: _File, batch: Table, line: int, row: int) -> Table:
        columns = dict(zip(file.names, batch.get_columns(), strict=True))
        blank = pl.repeat("", batch.height, dtype=pl.String, eager=True)
        numbers = pl.int_range(batch.height, dtype=pl.UInt32, eager=True)
        ids = (numbers + row + 1).cast(pl.String)
        if file.id_column:
            ids = columns.pop(file.id_column)
            if (missing := (ids.str.strip_chars() == "").arg_true()).len():
                raise Mistake(
                    f"{file.place}: record {row + missing[0] + 1} has a blank {file.id_column!r}. "
                    f"Fill it in, or pass --id-column {NO_ID_COLUMN} to use row numbers."
                )
        by_column = self.settings.source_column
        cells = Table([columns.get(name, blank).alias(name) for name in self.evidence])
        records = Table(
            {
                "source": columns[by_column] if by_column else blank + file.source,
                "id": ids,
                "line": numbers + line,
                "cells": cells.to_struct(),
            }
        ).with_columns(has_id=file.id_column is not None)
        # Without an id, content decides the order. The line only spreads identical rows out.
        content = [] if file.id_column else [*cells, records["line"].cast(pl.String).str.zfill(10)]
        order = pl.concat_str(records["source"], *content or [ids], separator="\0").alias("order")
        records = records.with_columns(order)
        sample = records["order"].gather_every(batch.height // SAMPLES_IN_A_BATCH + 1)
        self.samples += sample.to_list()  # a copy, since a view would keep the whole batch alive
        return records


def _in_order(work: Work, loaded: Stored, sample: list[str], parts: int) -> Stored:
    quantiles = [len(sample) * part // parts for part in range(1, parts) if sample]
    side = loaded.by_borders(
        pl.col("order"), pl.Series(sample, dtype=pl.String).sort().gather(quantiles)
    )
    ordered = work.group(lambda part: part.sort("order").drop("order"), side, parts=parts)
    return work.save(ordered).numbered("record")


def _refuse_repeated_ids(records: Stored, several_sources: bool) -> None:
    for part in records.select("source", "id").tables():
        repeats = part.filter(
            pl.all_horizontal(pl.col(c) == pl.col(c).shift() for c in ("source", "id"))
        )
        if repeats.height:
            where = f" of the source {repeats['source'][0]!r}" if several_sources else ""
            raise Mistake(
                f"The id {repeats['id'][0]!r} is on more than one record{where}.\n"
                "Give each record its own id, or pass --source-column or another --id-column."
            )
