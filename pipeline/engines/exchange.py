"""What the workers of Spark and Hadoop run: pickled stages, and rows shuffled as Arrow batches.

An engine only starts a task for each part, and delivers each piece to the task of its part.
"""

import functools
import getpass
import json
import os
import pickle
import re
import secrets
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cloudpickle
import polars as pl

from pipeline.errors import Mistake, WashError
from pipeline.fingerprints import package_fingerprint
from pipeline.flow.cache import forget_idle_shards
from pipeline.flow.copies import share_copies_on_this_node
from pipeline.flow.rows import Table
from pipeline.flow.stages import Stage, slices
from pipeline.planning.plan import Choice, identity
from pipeline.registry import installed
from pipeline.storage.location import Location

# Spark reuses its workers, and what one job looks up is often wanted again a few jobs later.
JOBS_THAT_SHARDS_ARE_KEPT = 4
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
    stage: int
    side: int
    origin: int
    sequence: int
    rows: bytes


class Job(NamedTuple):
    folder: Location  # which the workers share
    parts: list[int]  # of each level
    content: bytes  # for `run_part`


def packed(stages: Sequence[Stage], folder: Location, choices: Sequence[Choice]) -> Job:
    """Pickle the stages with the software's versions, which a worker checks first."""
    plugins = {(c.kind, c.name): (c.package, c.version, c.code) for c in choices}
    levels = range(1 + max(stage.level for stage in stages))
    parts = [max(stage.parts for stage in stages if stage.level == level) for level in levels]
    content = pickle.dumps((folder.address, _software(), plugins, cloudpickle.dumps(stages)))
    return Job(folder, parts, content)


def run_part(content: bytes, level: int, part: int, inbox: Iterable[Piece]) -> Iterator[Piece]:
    """Run one part of each stage of a level, and yield the pieces for the later levels.

    An error is also saved for the driver.
    """
    folder = Location(pickle.loads(content)[0])
    if not folder.exists():
        cure = "Give --out a place that all machines share."
        raise WashError(f"A worker cannot see {folder.address}. {cure}")
    try:
        stages, waiting = _unpacked(content), list(inbox)
        for stage in stages:
            if stage.level == level and part < stage.parts:
                own = sorted(piece for piece in waiting if piece.stage == stage.number)
                waiting = [piece for piece in waiting if piece.stage != stage.number]
                for piece in _run_stage(stage, part, own):
                    if stages[piece.stage].level == level:
                        waiting.append(piece)
                    else:
                        yield piece
        yield from waiting
    except Exception as error:
        failure = {"message": str(error), "mistake": isinstance(error, Mistake)}
        if not isinstance(error, WashError):
            failure["message"] = f"A worker failed: {type(error).__name__}: {error}"
        (folder / f"{secrets.token_hex(6)}.json").write(json.dumps(failure).encode())
        raise


@functools.lru_cache(maxsize=1)
def _unpacked(content: bytes) -> list[Stage]:
    """Start a job on this worker."""
    _, software, plugins, stages = pickle.loads(content)
    _check_software(software, plugins)
    share_copies_on_this_node()
    forget_idle_shards(JOBS_THAT_SHARDS_ARE_KEPT)
    return list(pickle.loads(stages))


def _run_stage(stage: Stage, part: int, inbox: list[Piece]) -> Iterator[Piece]:
    sides: list[list[Table]] = [[] for _ in range(stage.sides)]
    for piece in inbox:
        sides[piece.side].append(pl.read_ipc_stream(piece.rows))
    for inlet, table, starts in stage.run(part, sides):
        height = 1 + int(BYTES_IN_A_PIECE * table.height / max(table.estimated_size(), 1))
        for target, rows in enumerate(slices(table, starts)):
            # Part 0 sends every target a piece, so that each runs and knows its columns.
            batches = list(rows.iter_slices(height)) or ([] if part else [table.clear()])
            for sequence, batch in enumerate(batches):
                content = batch.write_ipc_stream(None, compression="lz4").getvalue()
                yield Piece(target, inlet.stage, inlet.number, part, sequence, content)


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
