"""Records as the user knows them: by name, by content, and in the columns that they came in."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
import xxhash

from pipeline.errors import Mistake
from pipeline.flow.rows import Rows, Table
from pipeline.flow.stored import Stored
from pipeline.flow.work import Work

LONGEST_CONTENT = 1_000


def record_name(several_sources: bool) -> pl.Expr:
    """A record's id or, among several sources, `source:id`."""
    source = pl.col("source").str.replace_all(r"[:\\]", r"\$0")  # so that no two names are alike
    return source + ":" + pl.col("id") if several_sources else pl.col("id")


def entity_name(number: pl.Expr) -> pl.Expr:
    return "E" + number.cast(pl.String)


def find_named(work: Work, names: Sequence[str]) -> dict[str, int]:
    """The records that have these names. A bare id will do if only one source has it."""
    name, wanted = record_name(work.has_several_sources), list(names)
    called = name.is_in(wanted) | pl.col("id").is_in(wanted)
    found = work.collect(work.records.select("source", "id").map(lambda part: part.filter(called)))
    exact = dict(found.select(name, "record").rows())
    for record_id, records, full in found.group_by("id").agg("record", name=name).rows():
        if len(records) > 1 and record_id in wanted and record_id not in exact:
            raise Mistake(f"Several sources have the id {record_id!r}. Write it as {min(full)!r}.")
        exact.setdefault(record_id, records[0])
    return exact


def identities(records: Table, columns: Sequence[str]) -> Table:
    """`record`, `source`, `id` unless it is a row number, and the `text` of these columns."""
    cells = [one for one in records["cells"].struct.unnest() if one.name in columns]
    filled = [one.replace("", None) for one in sorted(cells, key=lambda one: one.name)]
    joined = pl.concat_str(filled or [pl.lit("")], separator="\x1f", ignore_nulls=True)
    found = records.select("record", "source", pl.when("has_id").then("id"), text=joined)
    text = found["text"]
    if len(long := (text.str.len_chars() > LONGEST_CONTENT).arg_true()):
        text = text.clone().scatter(long, list(map(_shortened, text.gather(long))))
    return found.with_columns(text)


def _shortened(text: str) -> str:
    return f"{text[:LONGEST_CONTENT]} {xxhash.xxh3_64_hexdigest(text.encode())}"


def filled_columns(records: Table, header: Mapping[str, Sequence[Any]]) -> dict[str, pl.Series]:
    """The user's columns by name, with null for a blank."""
    return {one.name: or_null(one) for one in as_given(records, header)}


def or_null(cells: pl.Series) -> pl.Series:
    return cells.set(cells.str.strip_chars() == "", None)


def in_given_order(work: Work, rows: Rows) -> Stored:
    """By the records' `line`, which is then dropped."""
    side = rows.by_range("line", work.size)
    return work.save(work.group(lambda part: part.sort("line").drop("line"), side))


def as_given(records: Table, header: Mapping[str, Sequence[Any]]) -> list[pl.Series]:
    """The user's columns, under Read's `header`."""
    groups = [home for home in ("cells", "carried") if home in records.columns]
    cells = {one.name: one for home in groups for one in records[home].struct.unnest()}
    return [
        (cells[key] if home in groups else records[home]).alias(name)
        for name, (home, key) in header.items()
    ]
