"""What Spark and Hadoop share: tasks that travel, and rows that cross a shuffle as Arrow batches.

An engine only has to start a task for each part, and to deliver each piece to the task of its part.
"""

from __future__ import annotations

import contextlib
import io
import json
import pickle
import secrets
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import cloudpickle
import polars as pl

from pipeline.errors import Mistake, WashError
from pipeline.fingerprints import package_fingerprint
from pipeline.flow.rows import Grouped, Rows, Table, unroll
from pipeline.flow.stored import Sink, Stored, forget_shards
from pipeline.planning.plan import Choice, identity
from pipeline.registry import installed
from pipeline.storage.location import Location

BYTES_IN_A_PIECE = 4 * 2**20


class Piece(NamedTuple):
    """Some rows on their way to a part. Sorting restores the order that the local engine has."""

    part: int
    side: int
    origin: int
    sequence: int
    rows: bytes


@dataclass(frozen=True)
class Stage:
    """Computes parts of `rows`, and hands them on to a sink or to one side of a grouping."""

    rows: Rows
    onward: Sink | tuple[Grouped, int]

    def run(self, part: int, inbox: Sequence[Piece]) -> Iterator[Piece]:
        """A grouping of one part from one part may be given no pieces, and then makes them."""
        inbox = inbox or [piece for stage in feeders(self.rows) for piece in stage.run(0, [])]
        origin, finish = unroll(self.rows)
        table = finish(origin.read(part) if isinstance(origin, Stored) else _reduce(origin, inbox))
        if isinstance(self.onward, Sink):
            self.onward.write(part, table)
            return
        grouped, side = self.onward
        table, starts = grouped.sides[side].arrange(table, grouped.parts)
        height = 1 + int(BYTES_IN_A_PIECE * table.height / max(table.estimated_size(), 1))
        for target, (start, end) in enumerate(pairwise(starts)):
            # The first part writes to all, so that each runs and knows its columns even if empty.
            slices = list(table[start:end].iter_slices(height)) or ([] if part else [table.clear()])
            for sequence, rows in enumerate(slices):
                yield Piece(target, side, part, sequence, _encoded(rows))


def feeders(rows: Rows) -> list[Stage]:
    """The tasks whose pieces make `rows`. There are none if it is read from storage."""
    origin, _ = unroll(rows)
    if not isinstance(origin, Grouped):
        return []
    return [Stage(side.rows, (origin, number)) for number, side in enumerate(origin.sides)]


def _encoded(rows: Table) -> bytes:
    buffer = io.BytesIO()
    rows.write_ipc_stream(buffer, compression="lz4")
    return buffer.getvalue()


def _reduce(grouped: Rows, inbox: Iterable[Piece]) -> Table:
    assert isinstance(grouped, Grouped)
    sides: list[list[Table]] = [[] for _ in grouped.sides]
    for piece in sorted(inbox):
        sides[piece.side].append(pl.read_ipc_stream(piece.rows))
    return grouped.function(*map(pl.concat, sides))


@dataclass(frozen=True)
class Serializer:
    """Packs tasks for workers, and brings back what went wrong there."""

    choices: Sequence[Choice]

    def pack(self, stage: Stage, job: Location) -> bytes:
        """Plain values around the pickle, so that a worker can check itself before loading it."""
        plugins = {
            (one.kind, one.name): (one.package, one.version, one.code) for one in self.choices
        }
        return pickle.dumps((job.address, _software(), plugins, cloudpickle.dumps(stage)))

    @contextlib.contextmanager
    def job(self, sink: Sink) -> Iterator[Location]:
        """A folder that the job's workers share. If the job fails, their own error is raised."""
        folder = sink.folder.parent / f"job{secrets.token_hex(6)}"
        folder.create()
        try:
            yield folder
        except WashError:
            for report in (folder / "*.json").matches():
                failure = json.loads(report.read())
                raise (Mistake if failure["mistake"] else WashError)(failure["message"]) from None
            raise
        finally:
            folder.remove()


_current_job = ""


def run_packed(packed: bytes, part: int, inbox: Sequence[Piece]) -> Iterator[Piece]:
    """A worker's whole duty."""
    global _current_job
    job, software, plugins, stage = pickle.loads(packed)
    if job != _current_job:  # Spark keeps its workers, and their look-ups serve one job
        _current_job = job
        forget_shards()
    if not Location(job).exists():
        raise WashError(f"A worker cannot see {job}. Give --out a place that all machines share.")
    try:
        _check_software(software, plugins)
        yield from pickle.loads(stage).run(part, inbox)
    except Exception as error:
        message = f"A worker failed: {type(error).__name__}: {error}"
        failure = {
            "message": str(error) if isinstance(error, WashError) else message,
            "mistake": isinstance(error, Mistake),
        }
        (Location(job) / f"{secrets.token_hex(6)}.json").write(json.dumps(failure).encode())
        raise


def _software() -> dict[str, str]:
    # Pickled functions need the same Python, and rows are routed by Polars' own hash.
    return {
        "Python": "{}.{}".format(*sys.version_info),
        "Polars": pl.__version__,
        "data-washing-machine": f"code {package_fingerprint('pipeline')}",
    }


def _check_software(
    software: dict[str, str], plugins: dict[tuple[str, str], tuple[str, ...]]
) -> None:
    cure = "Install the same on every worker."
    for name, here in _software().items():
        if here != software[name]:
            raise WashError(
                f"A worker has {name} {here}, and the driver has {software[name]}. {cure}"
            )
    for (kind, name), (package, version, code) in plugins.items():
        wanted = f"The {kind} {name!r} is from {package} {version}"
        try:
            found = identity(installed().entry(kind, name))
        except Mistake:
            faults = "".join(f"\n{fault}" for fault in installed().faults)
            raise WashError(f"{wanted}, which a worker lacks. {cure}{faults}") from None
        if found != {"package": package, "version": version, "code": code}:
            other = (
                "other code under that version" if found["version"] == version else found["version"]
            )
            raise WashError(f"{wanted}, but a worker has {other}. {cure}")
