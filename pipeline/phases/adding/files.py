"""Reads the files of `--add` and `--remove` as the saved result's own were read."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import polars as pl

from pipeline.api import Mistake, Table, Work, is_plain_id
from pipeline.phases.matching.read import read
from pipeline.phases.matching.tokens import HASHES
from pipeline.protocols.outcomes import InputTable, Saved
from pipeline.protocols.readers import Dialect
from pipeline.reading.files import NO_ID_COLUMN
from pipeline.reading.sources import Source
from pipeline.reading.tables import UNNAMED, read_table
from pipeline.records.names import record_name
from pipeline.settings import RunSettings
from pipeline.storage.location import Location


def read_additions(
    work: Work, sources: list[Source], settings: RunSettings, added_before: Sequence[bool]
) -> InputTable:
    """Read the new rows. `added_before` says of each file whether the result has had it already.

    Such a file is left out if it has no ids, since its rows would be appended a second time.
    """
    table, id_columns = work.table, list(dict.fromkeys(work.table.id_columns.values()))
    if not work.has_several_sources and sources:
        own = tuple(file for source in sources for file in source.files)
        sources = [replace(sources[0], name=next(iter(table.id_columns)), files=own)]
    without_ids = [one for one in sources if table.id_columns.get(one.name, id_columns[0]) is None]
    files = (file for source in sources for file in source.files)
    known = {file for file, is_known in zip(files, added_before, strict=True) if is_known}
    repeats = [file for source in without_ids for file in source.files if file in known]
    notes = [f"{file} has been added before, and is left out." for file in repeats]
    has_no_ids = len(without_ids) == len(sources)
    sources = [
        replace(one, files=tuple(file for file in one.files if file not in repeats))
        for one in sources
    ]
    if not any(source.files for source in sources):
        nothing = work.load([work.records.empty().drop("record")]).numbered("record")
        return replace(table, rows=nothing, input_bytes=0, sample=[], notes=notes, status="")

    changes: dict[str, object] = {}
    if has_no_ids:
        changes["id_column"] = NO_ID_COLUMN
    if all(map(UNNAMED.fullmatch, table.columns)) and settings.header is None:
        changes["header"] = False
    new = read(work, sources, settings.model_copy(update=changes), [*filter(None, id_columns)])
    return replace(new, notes=new.notes + notes)


def read_removals(work: Work, sources: list[Source], settings: RunSettings) -> Saved:
    """Return the `name` of each record to remove, its id or `source:id`, by its hashed `key`."""
    table = work.table
    id_names = [*filter(None, [settings.id_column, *table.id_columns.values()])]
    dialect = Dialect(settings.delimiter, True, settings.quotes, settings.sheet, settings.encoding)

    def names_in(file: Location, source: str) -> Iterator[Table]:
        found = read_table(file, dialect, lambda note: None)
        positions = {name.casefold(): at for at, name in enumerate(found.names)}
        ids = next((positions[n.casefold()] for n in id_names if n.casefold() in positions), None)
        if ids is None and len(positions) > 1 and id_names:
            raise Mistake(
                f"{file} has no column {id_names[0]!r}. "
                "Name the one with the ids to remove as --id-column."
            )
        batches = found.batches
        if ids is None and not is_plain_id(found.names[0]):  # The first line is an id too.
            batches = chain([Table({"0": found.names[:1]})], batches)
        sources_at = positions.get((table.source_column or "source").casefold())
        for batch in batches:
            own = pl.lit(source) if source in table.id_columns else None
            given = own if sources_at is None else batch.to_series(sources_at)
            rows = batch.select(id=pl.nth(ids or 0).str.strip_chars(), source=given)
            has_source = work.has_several_sources and given is not None
            yield rows.filter(pl.col("id") != "").select(name=record_name(has_source))

    tables = (names for one in sources for file in one.files for names in names_in(file, one.name))
    names = work.load(chain([Table(schema={"name": pl.String})], tables))
    parts = work.parts_for_records(names.size)
    side = names.map(lambda part: part.with_columns(key=pl.col("name").hash()))
    return Saved(
        work.save(work.group(Table.unique, side.by_range("key", HASHES), parts=parts), key="key")
    )
