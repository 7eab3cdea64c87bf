"""Read: loads the sources as one data set of records, numbered regardless of their row order."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from pipeline.api import Mistake, Rows, Stored, Table, Work, cells_of
from pipeline.flow.rows import Made
from pipeline.flow.sink import Sink
from pipeline.protocols.outcomes import InputTable
from pipeline.reading.files import NO_ID_COLUMN, File, WronglyGuessedIds
from pipeline.reading.layouts import Layout
from pipeline.reading.loading import load
from pipeline.reading.sources import Source
from pipeline.records.lots import first_lots, greatest_lot_needed, lots, sample_of
from pipeline.settings import RunSettings


def read(
    work: Work,
    sources: list[Source],
    settings: RunSettings,
    kept_ids: Sequence[str | None] | None = None,
    ids_may_repeat: bool = False,
) -> InputTable:
    """Read the files. `kept_ids` are the previous result's id columns, which are tried first."""
    try:
        return _read(work, Layout(sources, settings, kept_ids, work), ids_may_repeat)
    except WronglyGuessedIds:
        without_guesses = Layout(sources, settings, [*(kept_ids or ()), None], work)
        return _read(work, without_guesses, ids_may_repeat)


def _read(work: Work, layout: Layout, ids_may_repeat: bool) -> InputTable:
    unordered, sample, count, size = _as_records(work, layout)
    ordered = in_order(work, unordered, sample, size)
    lots_drawn = ordered.map(functools.partial(first_lots, greatest_lot_needed(count)))
    wanted = ordered, lots_drawn, ordered.map(_repeated_id)
    saved, drawn, repeats = work.save_all(*((rows, None) for rows in wanted))
    if repeats.size and not ids_may_repeat:
        _refuse_repeated_id(pl.concat(repeats.tables()), layout)
    records = saved.numbered("record")
    about = {"input_bytes": size, "sample": sample_of(work, records, drawn), **layout.described()}
    return InputTable(records, status=f"{records.size:,} records", **about)


def _as_records(work: Work, layout: Layout) -> tuple[Rows, pl.Series, int, int]:
    """Load the files. Return their records, a sample of their `order`, their number and bytes."""
    settings, sink = layout.settings, Sink.within(work.folder)
    parts: list[Callable[[], Table]] = []
    samples, size, rows = [], 0, Counter[str]()
    for file, loaded in zip(layout.files, load(work, sink, layout.files, settings), strict=True):
        layout.notes += loaded.notes
        for batch in loaded.batches:
            # A source named by a column may span files, so rows are numbered across them.
            row = rows.total() if settings.source_column else rows[file.source]
            if batch.first_blank_id is not None:
                raise Mistake(
                    f"{file.location}: record {row + batch.first_blank_id + 1} has a blank "
                    f"{file.id_column!r}. "
                    f"Fill it in, or pass --id-column {NO_ID_COLUMN} to use row numbers."
                )
            shape = _Shape.of(file, layout, rows.total(), row)
            parts.append(functools.partial(shape.stored, sink.listed([batch.name])))
            samples.append(shape.records(_text(file, batch.sample), batch.step)["order"])
            rows[file.source] += batch.height
            size += batch.size
    if not parts:
        none = _Shape.of(layout.files[0], layout, 0, 0).records(_text(layout.files[0], []))
        parts, samples = [none.clone], [none["order"]]
    return Made(parts), pl.concat(samples), rows.total(), size


def with_order(has_several_sources: bool, records: Table) -> Table:
    """Add the text that records are sorted by: their source, and their id or else their content."""
    key = pl.col("id")
    if not records["has_id"].all():
        # The line only spreads identical rows out.
        line = records["line"].cast(pl.String).str.zfill(10)
        content = pl.concat_str(*cells_of(records).values(), line, separator="\0")
        key = pl.when("has_id").then(key).otherwise(content)
    if has_several_sources:  # Texts that all start alike are slow to sort.
        key = pl.concat_str("source", key, separator="\0")
    return records.with_columns(order=key)


def in_order(work: Work, records: Rows, sample: pl.Series, input_bytes: int) -> Rows:
    """Sort records by their `order`, given a sample of it."""
    side, parts = records.by_sample(pl.col("order"), sample), work.parts_for(input_bytes)
    return work.group(lambda part: part.sort("order").drop("order"), side, parts=parts)


@dataclass(frozen=True)
class _Shape:
    """Gives a batch of a file's rows the columns that all records have."""

    file: File
    evidence: list[str]
    carried: list[str]
    source_column: str | None
    has_several_sources: bool
    line: int  # how many records come before the batch in all
    row: int  # and in its source

    @classmethod
    def of(cls, file: File, layout: Layout, line: int, row: int) -> "_Shape":
        columns = layout.evidence, layout.carried, layout.settings.source_column
        return cls(replace(file, splits=[]), *columns, layout.has_several_sources, line, row)

    def stored(self, batch: Stored) -> Table:
        return self.records(batch.read(0))

    def records(self, batch: Table, step: int = 1) -> Table:
        """The batch may have only every row at this `step`."""
        file, given = self.file, dict(zip(self.file.names, batch, strict=True))
        columns = {shared: given[name] for name, shared in file.renamed.items()}
        blank = pl.repeat("", batch.height, dtype=pl.String, eager=True)
        numbers = pl.int_range(batch.height, dtype=pl.UInt32, eager=True) * step
        ids = given[file.id_column] if file.id_column else (numbers + self.row + 1).cast(pl.String)
        source = given[self.source_column] if self.source_column else blank + file.source
        records = Table({"source": source, "id": ids, "line": numbers + self.line})
        cells = Table([columns.get(name, blank).alias(name) for name in self.evidence])
        records = records.with_columns(cells=cells.to_struct())
        if self.carried:
            carried = Table([columns.get(name, blank).alias(name) for name in self.carried])
            records = records.with_columns(carried=carried.to_struct())
        has_id = file.id_column is not None
        records = records.with_columns(has_id=has_id, lot=lots(cells), added=False)
        return with_order(self.has_several_sources, records)


def _text(file: File, rows: list[tuple[str, ...]]) -> Table:
    return Table(rows, {str(at): pl.String for at in range(len(file.names))}, orient="row")


def _repeated_id(part: Table) -> Table:
    ids = part["source", "id"]
    return ids.filter(pl.col(name) == pl.col(name).shift() for name in ids.columns).head(1)


def _refuse_repeated_id(repeats: Table, layout: Layout) -> None:
    source, id = repeats.row(0)
    where = f" of the source {source!r}" if layout.has_several_sources else ""
    raise (WronglyGuessedIds if any(file.id_is_guessed for file in layout.files) else Mistake)(
        f"The id {id!r} is on more than one record{where}.\n"
        "Give each record its own id, or pass --source-column or another --id-column."
    )
