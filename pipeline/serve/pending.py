"""The file that keeps what was decided in the browser, until a Wash has applied it.

It holds no cell and no id. A record is known by the same salted hashes as in entities.parquet, so
an answer finds its records after any later run, and an erased person leaves nothing more behind.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import BaseModel

from pipeline.api import Table
from pipeline.errors import as_mistake, explaining_storage
from pipeline.records.names import identifier
from pipeline.reidentification.fingerprints import fingerprints_of
from pipeline.serve.result import OpenResult, as_series
from pipeline.storage.location import UNFINISHED, Location
from pipeline.workspace.folder import ENTITIES, PENDING

Kind = Literal["answer", "split", "join"]


class Mark(BaseModel, frozen=True):
    """A record as it was when it was shown."""

    record: int
    salt: str
    columns: tuple[str, ...]
    content: int
    with_id: int | None


class Step(BaseModel, frozen=True):
    """One thing that the user did, which is undone as a whole."""

    id: str
    kind: Kind
    same: bool | None
    pairs: tuple[tuple[Mark, Mark], ...]


class Pending(BaseModel, frozen=True):
    format: Literal[1] = 1
    steps: tuple[Step, ...] = ()
    entity: str | None = None
    roles: dict[str, str] = {}
    constraints: dict[str, Any] = {}

    def settings(self) -> dict[str, Any]:
        """Return the settings that are to change."""
        return self.model_dump(include={"entity", "roles", "constraints"}, exclude_defaults=True)


def read_pending(folder: Location) -> Pending:
    file = folder / PENDING
    if not file.exists():
        return Pending()
    with as_mistake(
        f"{file} is damaged. Restore it, or remove it and lose its answers.", ValueError
    ):
        return Pending.model_validate_json(file.read())


@explaining_storage()
def write_pending(folder: Location, pending: Pending) -> None:
    """Return only when the file would outlast a power cut."""
    file, draft = folder / PENDING, folder / (PENDING + UNFINISHED)
    if pending == Pending():
        file.remove()
    else:
        with Path(draft.address).open("wb") as out:
            draft.keep_as_private_as([folder / ENTITIES])
            out.write(pending.model_dump_json().encode())
            out.flush()
            os.fsync(out.fileno())
        draft.move(file)
    directory = os.open(folder.address, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def marks(result: OpenResult, records: Iterable[int]) -> dict[int, Mark]:
    salt, columns = result.entities.salt, tuple(result.work.used_columns)
    hashed = _hashed(result, result.work.records.find(as_series(records)), salt, columns)
    return {row["record"]: Mark(**row, salt=salt, columns=columns) for row in hashed.to_dicts()}


def locate(result: OpenResult, wanted: Collection[Mark]) -> dict[Mark, int]:
    """Return the present record of each mark. One that has left the input is left out."""
    unmoved = set(marks(result, (one.record for one in wanted)).values())
    found, moved = {one: one.record for one in wanted if one in unmoved}, defaultdict(list)
    for one in sorted(set(wanted) - unmoved, key=lambda one: one.record):
        moved[one.salt, one.columns].append(one)
    for (salt, columns), sought in moved.items():
        versions = _versions(result, salt, columns, sought)
        taken: set[int] = set()
        # As between runs, the same id and content go before the same content alone.
        for kind in ("with_id", "content"):
            holders = dict(versions.drop_nulls(kind).group_by(kind).agg("record").rows())
            for one in (one for one in sought if one not in found):
                free = set(holders.get(getattr(one, kind), [])) - taken
                if free:
                    found[one] = min(free)
                    taken.add(found[one])
    return {one: record for one, record in found.items() if record < result.work.size}


def _versions(result: OpenResult, salt: str, columns: tuple[str, ...], sought: list[Mark]) -> Table:
    """Return the hashes that records have, or once had, if they have the content that is sought."""
    contents = pl.Series([one.content for one in sought], dtype=pl.UInt64).implode()
    found = [_hashed(result, part, salt, columns) for part in result.work.records.tables()]
    for part in result.entities.pasts.select("fingerprints").tables():
        found.append(part.drop_nulls().explode("fingerprints").unnest("fingerprints"))
    return pl.concat(found).filter(pl.col("content").is_in(contents))


def _hashed(result: OpenResult, records: Table, salt: str, columns: tuple[str, ...]) -> Table:
    texts = identifier(result.work, [one for one in columns if one in result.work.columns])(records)
    return texts.select("record", hashes=fingerprints_of(salt)).unnest("hashes")
