"""Hadoop MapReduce: one mrjob step for each shuffle, with the maps fused into it."""

import dataclasses
import json
import pickle
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from pipeline.engines.exchange import (
    Serializer,
    Stage,
    feeders,
)
from pipeline.engines.hadoop_launch import Launcher
from pipeline.fingerprints import fingerprint
from pipeline.flow.rows import Rows
from pipeline.flow.stored import Sink
from pipeline.settings import HadoopSettings
from pipeline.storage.location import Location


class HadoopEngine:
    cores = 1  # a small input is not worth more tasks, each of which starts a JVM

    def __init__(self, settings: HadoopSettings, serializer: Serializer) -> None:
        self.settings, self.serializer, self.launcher = settings, serializer, Launcher(settings)

    def __str__(self) -> str:
        return str(self.launcher)

    def run(self, rows: Rows, sink: Sink, progress: Callable[[float], None]) -> None:
        with self.serializer.job(sink) as job:
            self._run(rows, sink, job)
        progress(1)

    def _run(self, rows: Rows, sink: Sink, job: Location) -> None:
        last = Stage(rows, sink)
        mappers = [self._from_storage(stage, job) for stage in feeders(rows)]
        reducer = last if mappers else None
        mappers = mappers or [last]
        parts = [(n, part) for n, stage in enumerate(mappers) for part in range(stage.rows.parts)]
        # Each task gets several parts, since every task must fetch its own look-up tables.
        lines = min(self.settings.tasks, max(stage.rows.parts for stage in mappers))
        prefix = f"dwm-{fingerprint(job.parent.address)}-"
        for left_by_a_kill in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
            shutil.rmtree(left_by_a_kill, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=prefix) as name:
            folder = Path(name)
            packed = [stage and self.serializer.pack(stage, job) for stage in (*mappers, reducer)]
            (folder / "tasks.pickle").write_bytes(pickle.dumps(packed))
            listing = "".join(f"{json.dumps(parts[n::lines])}\n" for n in range(lines))
            (folder / "parts.txt").write_text(listing)
            self.launcher.launch(folder, min(self.settings.tasks, rows.parts) if reducer else 0)

    def _from_storage(self, stage: Stage, job: Location) -> Stage:
        """A MapReduce job has only one shuffle, so run and save any earlier one first."""
        if not feeders(stage.rows) or _is_one_part(stage.rows):
            return stage
        sink = Sink.within(job)
        self._run(stage.rows, sink, job)
        return dataclasses.replace(stage, rows=sink.stored(stage.rows.parts))


def _is_one_part(rows: Rows) -> bool:
    """Whether all stages have one part, so that one mapper can run them without a shuffle."""
    return rows.parts == 1 and all(_is_one_part(stage.rows) for stage in feeders(rows))
