"""Read: loads the sources as one data set of records, numbered regardless of their row order."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from pipeline.api import Mistake, Rows, Stored, Table, Work, cells_of
from pipeline.protocols.outcomes import InputTable
from pipeline.reading.layouts import NO_ID_COLUMN, File, Layout
from pipeline.reading.sources import Source
from pipeline.settings import RunSettings

SAMPLES_IN_A_BATCH = 256
LARGEST_SAMPLE, COPIES_SAMPLED = 5_000, 100


def read(
    work: Work,
    sources: list[Source],
    settings: RunSettings,
    kept_ids: Sequence[str | None] | None = None,
    ids_may_repeat: bool = False,
) -> InputTable:
    """Read the files. `kept_ids` are the previous result's id columns, which are tried first."""
    layout = Layout(sources, settings, kept_ids)
    reader = _Reader(layout)
    loaded = work.load(reader.batches())
    records = in_order(work, loaded, pl.Series(reader.samples, dtype=pl.String), reader.bytes)
    if not ids_may_repeat:
        _refuse_repeated_ids(records, layout.has_several_sources)
    about = {"input_bytes": reader.bytes, "sample": sample_of(records), **layout.described()}
    return InputTable(records, status=f"{records.size:,} records", **about)


def with_order(records: Table) -> Table:
    """Add the text that records are sorted by: their source, and their id or else their content."""
    key = pl.col("id")
    if not records["has_id"].all():
        # The line only spreads identical rows out.
        line = records["line"].cast(pl.String).str.zfill(10)
        content = pl.concat_str(*cells_of(records).values(), line, separator="\0")
        key = pl.when("has_id").then(key).otherwise(content)
    return records.with_columns(order=pl.concat_str("source", key, separator="\0"))


def in_order(work: Work, records: Rows, sample: pl.Series, input_bytes: int) -> Stored:
    """Sort and number records by their `order`, given a sample of it."""
    side, parts = records.by_sample(pl.col("order"), sample), work.parts_for(input_bytes)
    ordered = work.group(lambda part: part.sort("order").drop("order"), side, parts=parts)
    return work.save(ordered).numbered("record")


class _Reader:
    """Streams the files, giving all of their rows the same columns."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.by_column = layout, layout.settings.source_column
        self.samples: list[str] = []
        self.bytes = 0

    def batches(self) -> Iterator[Table]:
        rows: Counter[str] = Counter()
        for file in self.layout.files:
            for batch in _prefetched(self.layout.batches(file)):
                self.bytes += int(batch.estimated_size())
                # A source named by a column may span files, so rows are numbered across them.
                row = rows.total() if self.by_column else rows[file.source]
                yield self._records(file, batch, rows.total(), row)
                rows[file.source] += batch.height
        if not rows.total():
            first = self.layout.files[0]
            empty = Table(schema={str(i): pl.String for i in range(len(first.names))})
            yield self._records(first, empty, 0, 0)

    def _records(self, file: File, batch: Table, line: int, row: int) -> Table:
        given = dict(zip(file.names, batch, strict=True))
        columns = {shared: given[name] for name, shared in file.renamed.items()}
        blank = pl.repeat("", batch.height, dtype=pl.String, eager=True)
        numbers = pl.int_range(batch.height, dtype=pl.UInt32, eager=True)
        ids = given[file.id_column] if file.id_column else (numbers + row + 1).cast(pl.String)
        if (missing := (ids.str.strip_chars() == "").arg_true()).len():
            raise Mistake(
                f"{file.location}: record {row + missing[0] + 1} has a blank {file.id_column!r}. "
                f"Fill it in, or pass --id-column {NO_ID_COLUMN} to use row numbers."
            )
        source = given[self.by_column] if self.by_column else blank + file.source
        records = Table({"source": source, "id": ids, "line": numbers + line})
        cells = Table([columns.get(name, blank).alias(name) for name in self.layout.evidence])
        records = records.with_columns(cells=cells.to_struct())
        if self.layout.carried:
            carried = Table([columns.get(name, blank).alias(name) for name in self.layout.carried])
            records = records.with_columns(carried=carried.to_struct())
        has_id = file.id_column is not None
        records = with_order(records.with_columns(has_id=has_id, lot=lots(cells), added=False))
        sample = records["order"].gather_every(batch.height // SAMPLES_IN_A_BATCH + 1)
        self.samples += sample.to_list()  # a copy, since a view would keep the whole batch alive
        return records


def lots(cells: Table) -> pl.Series:
    """Hash each row's cells, regardless of the order of the columns."""
    sums = functools.reduce(np.add, (one.alias("").hash().to_numpy() >> 32 for one in cells))
    return pl.Series(sums).hash().cast(pl.UInt32, wrap_numerical=True)


def sample_of(records: Stored) -> list[int]:
    """Return the records with the smallest `lot`, with a limit on identical copies."""
    copy = pl.int_range(pl.len()).over("lot")
    chosen = records.select("lot").read(0).clear()
    for part in records.select("lot").tables():
        if chosen.height == LARGEST_SAMPLE:
            part = part.filter(pl.col("lot") <= chosen["lot"][-1])
        both = pl.concat([chosen, part]).sort("lot", "record")
        chosen = both.filter(copy < COPIES_SAMPLED).head(LARGEST_SAMPLE)
    return chosen["record"].to_list()


def _prefetched(batches: Iterator[Table]) -> Iterator[Table]:
    """Parse each batch in a thread while the one before it is being stored."""
    with ThreadPoolExecutor(1) as parser:
        coming = parser.submit(lambda: next(batches, None))
        while (batch := coming.result()) is not None:
            coming = parser.submit(lambda: next(batches, None))
            yield batch


def _refuse_repeated_ids(records: Stored, several_sources: bool) -> None:
    for part in records.select("source", "id").tables():
        repeats = part.filter(pl.col(name) == pl.col(name).shift() for name in ("source", "id"))
        if repeats.height:
            where = f" of the source {repeats['source'][0]!r}" if several_sources else ""
            raise Mistake(
                f"The id {repeats['id'][0]!r} is on more than one record{where}.\n"
                "Give each record its own id, or pass --source-column or another --id-column."
            )
