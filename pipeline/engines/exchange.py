"""What Spark and Hadoop share: pickled stages, and rows that are shuffled as Arrow batches.

An engine only starts a task for each part, and delivers each piece to the task of its part.
"""

from __future__ import annotations

import contextlib
import getpass
import json
import os
import pickle
import re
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
# YARN's client would wait a quarter of an hour for a resource manager that is not there.
IMPATIENT_YARN = {
    "yarn.resourcemanager.connect.max-wait.ms": "30000",
    # That alone would allow one failover, which is too few to see an election out.
    "yarn.client.failover-max-attempts": "30",
    "yarn.client.failover-sleep-base-ms": "500",
    "yarn.client.failover-sleep-max-ms": "2000",
}


class Piece(NamedTuple):
    """A batch of rows in a shuffle. Sorting pieces gives the local engine's row order."""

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
        """Compute one part from its `inbox`. If that is empty, the feeders are run here."""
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
            # Part 0 sends every target a piece, so that each runs and knows its columns.
            slices = list(table[start:end].iter_slices(height)) or ([] if part else [table.clear()])
            for sequence, rows in enumerate(slices):
                content = rows.write_ipc_stream(None, compression="lz4").getvalue()
                yield Piece(target, side, part, sequence, content)


def feeders(rows: Rows) -> list[Stage]:
    """Return the stages whose pieces make up `rows`, or none if it is read from storage."""
    origin, _ = unroll(rows)
    if not isinstance(origin, Grouped):
        return []
    return [Stage(side.rows, (origin, number)) for number, side in enumerate(origin.sides)]


def _reduce(grouped: Rows, inbox: Iterable[Piece]) -> Table:
    assert isinstance(grouped, Grouped)
    sides: list[list[Table]] = [[] for _ in grouped.sides]
    for piece in sorted(inbox):
        sides[piece.side].append(pl.read_ipc_stream(piece.rows))
    return grouped.function(*map(pl.concat, sides))


@dataclass(frozen=True)
class Serializer:
    """Packs stages for the workers, and raises their errors on the driver."""

    choices: Sequence[Choice]

    def pack(self, stage: Stage, job: Location) -> bytes:
        """Pickle a stage with the software versions, which a worker checks before loading it."""
        plugins = {(c.kind, c.name): (c.package, c.version, c.code) for c in self.choices}
        return pickle.dumps((job.address, _software(), plugins, cloudpickle.dumps(stage)))

    @contextlib.contextmanager
    def job(self, sink: Sink) -> Iterator[Location]:
        """Provide a folder that the workers share. If the job fails, raise their error."""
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
    """Run one part of a packed stage on a worker. An error is also saved for the driver."""
    global _current_job
    job, software, plugins, stage = pickle.loads(packed)
    if job != _current_job:  # Spark reuses workers, which must drop the last job's cache
        _current_job = job
        forget_shards()
    if not Location(job).exists():
        raise WashError(f"A worker cannot see {job}. Give --out a place that all machines share.")
    try:
        _check_software(software, plugins)
        yield from pickle.loads(stage).run(part, inbox)
    except Exception as error:
        failure = {"message": str(error), "mistake": isinstance(error, Mistake)}
        if not isinstance(error, WashError):
            failure["message"] = f"A worker failed: {type(error).__name__}: {error}"
        (Location(job) / f"{secrets.token_hex(6)}.json").write(json.dumps(failure).encode())
        raise


def _software() -> dict[str, str]:
    # Pickled functions need the same Python, and rows are routed by Polars' own hash.
    return {
        "Python": "{}.{}".format(*sys.version_info),
        "Polars": pl.__version__,
        "data-washing-machine": f"code {package_fingerprint('pipeline')}",
    }


def _check_software(driver: dict[str, str], plugins: dict[tuple[str, str], Sequence[str]]) -> None:
    cure = "Install the same on every worker."
    for name, here in _software().items():
        if here != (there := driver[name]):
            raise WashError(f"A worker has {name} {here}, and the driver has {there}. {cure}")
    for (kind, name), (package, version, code) in plugins.items():
        wanted = f"The {kind} {name!r} is from {package} {version}"
        try:
            found = identity(installed().entry(kind, name))
        except Mistake:
            faults = "".join(f"\n{fault}" for fault in installed().faults)
            raise WashError(f"{wanted}, which a worker lacks. {cure}{faults}") from None
        if found != {"package": package, "version": version, "code": code}:
            is_same_version = found["version"] == version
            other = "other code under that version" if is_same_version else found["version"]
            raise WashError(f"{wanted}, but a worker has {other}. {cure}")


def worker_environment() -> dict[str, str]:
    return {
        # A cluster runs a task on each core, so each task needs only one thread.
        "POLARS_MAX_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        # Without Kerberos, a task would otherwise reach HDFS as the node manager's user.
        "HADOOP_USER_NAME": os.getenv("HADOOP_USER_NAME") or getpass.getuser(),
    }


def java_cause(log: str) -> str | None:
    """Find the cause in a JVM's log: the last Python error, or else the first Java one."""
    python = re.findall(r"^\s*(?:pipeline\.errors\.)?(\w+Error: .+)", log, re.MULTILINE)
    java = re.findall(r"(?:Exception|Error|Error Launching job ?|^mkdir): (.+)", log, re.MULTILINE)
    causes: list[str] = python[-1:] + java
    return causes[0].strip()[:400] if causes else None
