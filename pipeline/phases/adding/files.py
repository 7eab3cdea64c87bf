"""Reads the files of `--add` and `--remove` as the saved result's own were read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from pipeline.api import Mistake, Table, Work
from pipeline.phases.matching.read import read
from pipeline.protocols.outcomes import InputTable, Saved
from pipeline.protocols.readers import Dialect
from pipeline.reading.ids import ID_COLUMNS
from pipeline.reading.layouts import NO_ID_COLUMN
from pipeline.reading.sources import Source
from pipeline.reading.tables import read_table
from pipeline.records.names import record_name
from pipeline.settings import RunSettings

UNNAMED = re.compile(r"column \d+")


def read_additions(
    work: Work, sources: list[Source], settings: RunSettings, added_before: Sequence[bool]
) -> InputTable:
    """Read the new rows. `added_before` says of each file whether the result has had it already.

    Such a file is left out if it has no ids, since its rows would be appended a second time.
    """
    table, id_columns = work.table, list(dict.fromkeys(work.table.id_columns.values()))
    files = [file for source in sources for file in source.files]
    notes = []
    if id_columns == [None] and any(added_before):
        repeats = [file for file, is_repeat in zip(files, added_before, strict=True) if is_repeat]
        notes = [f"{file} has been added before, and is left out." for file in repeats]
        sources = [
            replace(one, files=tuple(f for f in one.files if f not in repeats)) for one in sources
        ]
    if not work.has_several_sources and sources:
        own = tuple(file for source in sources for file in source.files)
        sources = [replace(sources[0], name=next(iter(table.id_columns)), files=own)]
    if not any(source.files for source in sources):
        nothing = work.load([work.records.read(0).clear().drop("record")]).numbered("record")
        return replace(table, rows=nothing, input_bytes=0, sample=[], notes=notes, status="")

    changes: dict[str, object] = {"ignore_columns": [], "same_columns": {}}
    if all(table.id_columns.get(source.name, id_columns[0]) is None for source in sources):
        changes["id_column"] = NO_ID_COLUMN
    if all(map(UNNAMED.fullmatch, table.columns)) and settings.header is None:
        changes["header"] = False
    new = read(work, sources, settings.model_copy(update=changes), [*filter(None, id_columns)])
    return replace(new, notes=new.notes + notes)


def read_removals(work: Work, sources: list[Source], settings: RunSettings) -> Saved:
    """Return the `name` of each record to remove: its id, or `source:id`."""
    table = work.table
    id_names = [*filter(None, [settings.id_column, *table.id_columns.values()]), *ID_COLUMNS]
    dialect = Dialect(None, True, settings.quotes, None, settings.encoding)

    def names() -> Iterator[Table]:
        yield Table(schema={"name": pl.String})
        for source, file in ((one.name, file) for one in sources for file in one.files):
            found = read_table(file, dialect, lambda note: None)
            positions = {name.casefold(): at for at, name in enumerate(found.names)}
            ids = next(
                (positions[n.casefold()] for n in id_names if n.casefold() in positions), None
            )
            if ids is None and len(positions) > 1:
                raise Mistake(f"{file} has no column {id_names[0]!r}, for the ids to remove.")
            if ids is None:  # It is a bare list, so its first line is an id too.
                yield Table({"name": found.names})
            sources_at = positions.get((table.source_column or "source").casefold())
            for batch in found.batches:
                own = pl.lit(source) if source in table.id_columns else None
                given = own if sources_at is None else batch.to_series(sources_at)
                rows = batch.select(id=pl.nth(ids or 0), source=given)
                has_source = work.has_several_sources and given is not None
                yield rows.filter(pl.col("id") != "").select(name=record_name(has_source))

    return Saved(work.load(names()))
