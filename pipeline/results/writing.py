"""Has the workers write result tables, one part at a time, and reads them back."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import polars as pl

from pipeline.api import Batches, Rows, Stored, Table, Writer, plugin_named
from pipeline.flow.rows import Made
from pipeline.planning.plan import Plan
from pipeline.reading.tables import distinct_names
from pipeline.results.splicing import Difference, spliced
from pipeline.storage.location import UNFINISHED, Location

Writing = Callable[[], list[Location]]  # which a worker calls, and which returns the files it wrote
Each = Callable[[Sequence[Callable[[], Any]]], list[Any]]  # such as `Flow.each`


class Content(NamedTuple):
    """A table's rows, which can be read one part at a time."""

    rows: Rows
    size: int
    most_rows: Sequence[int]  # of each part
    header: Sequence[str] | None = None  # by default, the parts' own column names
    difference: Difference | None = None  # from the table in the result folder

    @classmethod
    def of(cls, rows: Stored | Table, header: Sequence[str] | None = None) -> "Content":
        if isinstance(rows, Stored):
            return cls(rows, rows.size, rows.sizes, header)
        return cls(Made([rows.clone]), rows.height, [rows.height], header)


def table_writings(folder: Location, name: str, content: Content, plan: Plan) -> list[Writing]:
    """Return what writes one file or, for over `rows_per_file` rows, perhaps a folder of them."""
    writer, most = plan.writer.build(), plan.settings.rows_per_file
    location = folder / f"{name}.{writer.name}"
    if content.size <= most or not writer.in_parts:
        may_revise = content.difference and writer.by_lines
        if may_revise and (digest := plan.folder.digests().get(location.name)):
            return [partial(_revised, writer, location, content, plan.out / location.name, digest)]
        return [partial(_whole, writer, location, content)]

    files_by_part = (math.ceil(rows / most) for rows in content.most_rows)
    *firsts, end = itertools.accumulate(files_by_part, initial=0)
    digits = max(5, len(str(end - 1)))

    def write_part(part: int, first: int) -> list[Location]:
        slices = enumerate(content.rows.read(part).iter_slices(most), first)
        files = ((location / f"part-{n:0{digits}}.{writer.name}", rows) for n, rows in slices)
        return [_written(writer, file, content, iter([rows])) for file, rows in files]

    location.create()
    (location / "_SUCCESS").write(b"")  # Nobody sees the folder until it is published.
    return [partial(write_part, part, first) for part, first in enumerate(firsts)]


def write_files(each: Each, writings: Sequence[Writing]) -> None:
    """The workers also hash what they write, so that the driver need not read it."""
    answers = each([partial(_hashed, writing) for writing in writings])
    digests = {file: digest for answer in answers for file, digest in answer.items()}
    for file, digest in digests.items():
        file.remember_digest(digest, file.stamp)
    for folder in {file.parent for file in digests}:
        for unfinished in (folder / f"*{UNFINISHED}").matches():
            # One of these files was left by a retry. Any other is still being written.
            if folder / unfinished.name.rsplit(".", 2)[0] in digests:
                unfinished.remove()


def _hashed(writing: Writing) -> dict[Location, str]:
    return {file: file.digest() for file in writing()}


def _whole(writer: Writer, location: Location, content: Content) -> list[Location]:
    return [_written(writer, location, content, content.rows.tables())]


def _revised(
    writer: Writer, location: Location, content: Content, old: Location, digest: str
) -> list[Location]:
    """Take what it can from the `old` file, if that is still as it was written."""

    def write(file: BinaryIO, rows: Table) -> None:
        _write(writer, file, content, iter([rows]))

    assert content.difference is not None
    is_as_written = old.size is not None and old.digest() == digest
    if not (pieces := is_as_written and spliced(old, content.difference, write)):
        return _whole(writer, location, content)
    location.write_hashing(pieces)
    # The user may have saved it meanwhile.
    return [location] if old.digest() == digest else _whole(writer, location, content)


def _written(
    writer: Writer, location: Location, content: Content, batches: Iterator[Table]
) -> Location:
    with location.writing() as file:
        _write(writer, file, content, batches)
    return location


def _write(writer: Writer, file: BinaryIO, content: Content, batches: Iterator[Table]) -> None:
    first = next(batches)
    header = distinct_names(list(content.header or first.columns))
    writer.write(file, header, itertools.chain([first], batches))


def splits_of(table: Location) -> list[Batches]:
    """Return the functions that read a result table back, from its one file or its parts."""
    writer = plugin_named("writer", table.name.rpartition(".")[2])
    files = (table / f"*.{writer.name}").matches() if table.is_folder() else [table]
    return [split for file in files for split in writer.splits(file)]


def read_ours(table: Location) -> Table:
    """Read a result table exactly as it was written. The cells of a CSV file are text."""
    return pl.concat(batch for split in splits_of(table) for batch in split())
