"""Lets a table in a database stand where an input file would.

A database cannot say cheaply and surely whether a table has changed. So the plan copies the rows,
and the run knows them by their content, as it does a file.
"""

import re
from dataclasses import dataclass, field
from typing import BinaryIO, cast

import pyarrow as pa
import xxhash

from pipeline.databases.addresses import Address
from pipeline.databases.reading import copy
from pipeline.databases.spools import Spool
from pipeline.errors import WashError
from pipeline.protocols.databases import DatabaseTable
from pipeline.storage.location import Location


@dataclass(frozen=True)
class Snapshot(Location):
    """The rows that the database at this address gave at one moment, as a Parquet file."""

    label: str
    stem: str
    content_hash: str
    spool: Spool = field(compare=False)
    results: list[DatabaseTable] = field(compare=False)  # the tables of ours that it came from

    def __str__(self) -> str:
        return f"{super().__str__()} ({self.label})"

    @property
    def name(self) -> str:
        return f"{self.stem}.parquet"

    @property
    def size(self) -> int:
        return self.spool.size

    @property
    def stamp(self) -> str:
        return self.content_hash

    def digest(self) -> str:
        return self.content_hash

    def open(self) -> BinaryIO:
        return self.open_seekable()

    def open_seekable(self) -> BinaryIO:
        return cast(BinaryIO, pa.BufferReader(self.spool.content()))


class Snapshots:
    """Reads each table once, so that all the plans of one run have the same rows."""

    def __init__(self) -> None:
        self._taken: dict[tuple[Location, str | None, str | None], Snapshot | WashError] = {}

    def of(self, address: Address, table: str | None, select: str | None) -> Snapshot:
        if (key := (address.location, table, select)) not in self._taken:
            try:
                self._taken[key] = _take(address, table, select)
            except WashError as error:  # Trying a wrong password again could lock the account.
                self._taken[key] = error
        if isinstance(found := self._taken[key], WashError):
            raise found
        return found

    def discard(self) -> None:
        while self._taken:
            if isinstance(snapshot := self._taken.popitem()[1], Snapshot):
                snapshot.spool.close()


def _take(address: Address, table: str | None, select: str | None) -> Snapshot:
    spool = Spool()
    try:
        name, results = copy(address, table, select, spool)
    except BaseException:
        spool.close()
        raise
    stem = re.sub(r"[^\w -]+", "_", name or address.name)  # which may become a folder's name
    content_hash = xxhash.xxh3_128_hexdigest(spool.content())
    return Snapshot(
        address.location.address, name or "--select", stem, content_hash, spool, results
    )
