"""Reads and writes entities.parquet, which carries records, ids and verdicts to the next run.

docs/results.md describes its format.
"""

import itertools
import json
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from pipeline.errors import Mistake, as_mistake
from pipeline.fingerprints import fingerprint
from pipeline.flow.parts import packed, unpacked
from pipeline.flow.rows import Made, Rows, Table
from pipeline.storage.location import Location
from pipeline.workspace.folder import ENTITIES, FORMAT, PRODUCT, ResultFolder
from pipeline.workspace.verdicts import Columns, Verdict

REMEMBERED = {
    "entity": pl.UInt64(),
    "was": pl.UInt64(),
    "history": pl.List(pl.Struct({"entity": pl.UInt64, "version": pl.UInt32})),
    "fingerprints": pl.List(pl.Struct({"content": pl.UInt64, "with_id": pl.UInt64})),
}
SCHEMA = {"source": pl.String(), "id": pl.String(), "text": pl.String(), **REMEMBERED}
AS_GIVEN = {"line": pl.UInt32(), "row_number": pl.String(), "added": pl.Boolean()}  # and `cells`
MODEL = f"{PRODUCT} model"
ROWS_IN_A_PAGE = 20_000  # Arrow's limit. Encoding fewer at once is slower.
LONGEST_KEPT, BETWEEN_CELLS = 200, "\x1f"


def as_text(cells: Iterable[pl.Series | pl.Expr]) -> pl.Expr:
    """Join cells into the `text` by which a record is known again."""
    heads = [cell.str.head(LONGEST_KEPT) for cell in cells]
    return pl.concat_str(heads or pl.lit(""), separator=BETWEEN_CELLS)


class PreviousRun(BaseModel, frozen=True):
    """The metadata of an entities.parquet. Its records are read on demand by `rows`."""

    location: Location
    size: int
    name: str  # equal for two files only if their content is
    clusters: str  # the checkpoint that the entities were made of
    basis: str | None  # the names of the runs that its ids came from, the previous run first
    numbering: str  # a hash of the input and of all that decides the order of its records
    columns: Columns
    first_new: int
    next_entity: int
    salt: str
    layouts: tuple[Columns, ...]  # the columns from which any of the fingerprints were made
    version: int  # the highest version of any entity
    has_verdicts: bool
    fields: tuple[int, ...] | None = None  # of `cells`, for `columns`; an older file has `text`
    records_from: str | None = None  # the checkpoint that held its records
    other_salts: tuple[str, ...] = ()  # of fingerprints that came from a result that it replaced
    ancestors: tuple[str, ...] = ()  # the names of the results that handed their ids on to it

    @property
    def salts(self) -> tuple[str, ...]:
        return self.salt, *self.other_salts

    def descends_from(self, other: "PreviousRun") -> bool:
        """Whether this run inherited the other's ids, so that they mean the same in both."""
        return other.name in self.ancestors or (self.basis or "").startswith(other.name)

    def rows(self) -> Rows:
        """Return each `row` with the columns of SCHEMA. Those that format 1 lacks are null."""
        schema = {"row": pl.UInt32(), **SCHEMA}
        rows = self._row_groups([*SCHEMA, "line", "cells"])
        if self.fields is not None:
            cells = (pl.col("cells").struct.field(str(field)) for field in self.fields)
            text = pl.when(pl.col("line").is_not_null()).then(as_text(cells))
            rows = rows.map(lambda part: part.with_columns(text=text))
        return rows.map(
            lambda part: part.match_to_schema(
                schema, missing_columns="insert", extra_columns="ignore"
            )
        )

    def remembered(self) -> Rows:
        """Return the `rows` without their `id` and `text`, which are slow to read."""
        return self._row_groups(["source", *REMEMBERED])

    def records(self) -> Rows:
        """Return the present records as they were given. Format 1 did not keep them."""
        rows = self._row_groups(["source", "id", *AS_GIVEN, "cells"])
        return rows.map(lambda part: part.drop_nulls("line").drop("row"))

    def added_rows(self) -> Rows:
        """Return the `row` of each record that came by `--add`."""
        return self._row_groups(["added"]).map(lambda part: part.filter("added")[["row"]])

    @property
    def has_additions(self) -> bool:
        return bool(json.loads(self.saved_model() or "{}").get("additions"))

    def saved_model(self) -> bytes | None:
        model: bytes | None = self._open().metadata.metadata.get(MODEL.encode())
        return model

    def _row_groups(self, columns: list[str]) -> Rows:
        """Return each `row` with those of the columns that the file has, for workers to read."""
        file = self._open()
        columns = [name for name in columns if name in file.schema_arrow.names]
        heights = [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]
        starts = itertools.accumulate(heights, initial=0)
        groups = [[at] for at in range(len(heights))] or [[]]
        return Made([partial(self._read, one, columns, next(starts)) for one in groups])

    def _read(self, row_groups: list[int], columns: list[str], start: int) -> Table:
        with as_mistake(_damaged(self.location), pa.ArrowException, OSError):
            rows = self._open().read_row_groups(row_groups, columns)
        return unpacked(rows).with_row_index("row", start)

    def verdicts(self) -> list[Verdict]:
        return [Verdict(**one) for one in _description(self._open())["verdicts"]]

    def _open(self) -> pq.ParquetFile:
        if _read(self.location) != self:
            raise Mistake(f"{self.location} changed during the run. Run again when it is finished.")
        return pq.ParquetFile(self.location.open_seekable(), page_checksum_verification=True)


def read_previous_run(folder: Location) -> PreviousRun | None:
    result, file = ResultFolder(folder), folder / ENTITIES
    if result.is_ours() and file.exists():
        return _read(file)
    if ENTITIES in result.digests():
        raise Mistake(_damaged(file))
    return None


def write_previous_run(
    location: Location,
    rows: Iterable[Mapping[str, pa.Array]],
    columns: int,
    about: dict[str, Any],
    model: str,
) -> None:
    """Write parts of rows, in which `cells` has so many `columns`. What a part lacks is null."""
    description = {"format": FORMAT, "name": fingerprint(about), **about}
    types = {name: kind for name, kind in (SCHEMA | AS_GIVEN).items() if name != "text"}
    texts = pa.struct([(str(number), pa.string()) for number in range(columns)])
    schema = packed(Table(schema=types)).schema.append(pa.field("cells", texts))
    options = {"use_dictionary": ["source"], "write_statistics": False, "write_page_checksum": True}
    options["write_batch_size"] = ROWS_IN_A_PAGE
    # On a local disk, compressing would take longer than all the rest of the writing.
    options["compression"] = "none" if location.is_local else "snappy"
    with (
        location.writing() as file,
        pq.ParquetWriter(file, schema, store_schema=False, **options) as out,
    ):
        for part in rows:
            height = len(part["entity"])
            arrays = [part.get(one.name) or pa.nulls(height, one.type) for one in schema]
            out.write_table(pa.Table.from_arrays(arrays, schema=schema))
        out.add_key_value_metadata({PRODUCT: json.dumps(description), MODEL: model})


def _read(location: Location) -> PreviousRun:
    errors = pa.ArrowException, OSError, KeyError, TypeError, ValueError
    with as_mistake(_damaged(location), *errors):
        file = pq.ParquetFile(location.open_seekable())
        about = _description(file)
        if about["format"] > FORMAT:
            raise Mistake(f"{location} was written by a newer release. Upgrade to read it.")
        size, has_verdicts = file.metadata.num_rows, bool(about["verdicts"])
        return PreviousRun(location=location, size=size, has_verdicts=has_verdicts, **about)


def _description(file: pq.ParquetFile) -> dict[str, Any]:
    about = dict(json.loads(file.metadata.metadata[PRODUCT.encode()]))
    if about["format"] == 1:
        verdicts = [Verdict.from_format_1(one).model_dump() for one in about["verdicts"]]
        # Format 1 has no salt. Its name hashes the whole input, so it is as hard to guess.
        about |= {"salt": about["name"], "layouts": [], "version": 0, "verdicts": verdicts}
    return about


def _damaged(location: Location) -> str:
    return (
        f"{location}, which holds the entity ids and verdicts, is missing or damaged.\n"
        "Restore it, or pass --fresh to start without them."
    )
