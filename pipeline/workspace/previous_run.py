"""Reads and writes entities.parquet, which carries ids and verdicts from one run to the next.

docs/results.md describes its format.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from pipeline.errors import Mistake, as_mistake
from pipeline.fingerprints import fingerprint
from pipeline.flow.rows import Table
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
ROWS_IN_A_BATCH = 200_000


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
    other_salts: tuple[str, ...] = ()  # of fingerprints that came from a result that it replaced
    ancestors: tuple[str, ...] = ()  # the names of the results that handed their ids on to it

    @property
    def salts(self) -> tuple[str, ...]:
        return self.salt, *self.other_salts

    def descends_from(self, other: "PreviousRun") -> bool:
        """Whether this run inherited the other's ids, so that they mean the same in both."""
        return other.name in self.ancestors or (self.basis or "").startswith(other.name)

    def rows(self) -> Iterator[Table]:
        file, start = self._open(), 0
        yield Table(schema=SCHEMA).with_row_index("row")
        with as_mistake(_damaged(self.location), pa.ArrowException, OSError):
            for batch in file.iter_batches(ROWS_IN_A_BATCH):
                yield _with_schema(Table(batch)).with_row_index("row", start)
                start += len(batch)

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


def write_previous_run(location: Location, rows: Iterable[Table], about: dict[str, Any]) -> None:
    description = {"format": FORMAT, "name": fingerprint(about), **about}
    schema = Table(schema=SCHEMA).to_arrow().schema
    schema = schema.with_metadata({PRODUCT: json.dumps(description)})
    options = {"use_dictionary": ["source"], "write_statistics": False, "write_page_checksum": True}
    with (
        location.writing() as file,
        pq.ParquetWriter(file, schema, store_schema=False, **options) as out,
    ):
        for table in rows:
            out.write_table(_with_schema(table).to_arrow())
        out.add_key_value_metadata(schema.metadata)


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


def _with_schema(rows: Table) -> Table:
    """Return exactly the columns of SCHEMA. Those that format 1 lacks are null."""
    return rows.match_to_schema(SCHEMA, missing_columns="insert", extra_columns="ignore")


def _damaged(location: Location) -> str:
    return (
        f"{location}, which holds the entity ids and verdicts, is missing or damaged.\n"
        "Restore it, or pass --fresh to start without them."
    )
