"""Hadoop MapReduce: a job's first level is the mappers, and each later one has its own reducers."""

import json
import pickle
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pipeline.engines.cluster import ClusterEngine
from pipeline.engines.exchange import Job
from pipeline.engines.hadoop_launch import Launcher
from pipeline.fingerprints import fingerprint
from pipeline.planning.plan import Choice
from pipeline.settings import HadoopSettings


class HadoopEngine(ClusterEngine):
    cores = 1  # a small input is not worth more tasks, each of which starts a JVM

    def __init__(self, settings: HadoopSettings, plugins: Sequence[Choice]) -> None:
        super().__init__(plugins)
        self.settings, self.launcher = settings, Launcher(settings)

    def __str__(self) -> str:
        return str(self.launcher)

    def submit(self, job: Job) -> None:
        for level in range(max(1, len(job.parts) - 1)):
            self._map_and_reduce(job, level)

    def _map_and_reduce(self, job: Job, level: int) -> None:
        """Shuffle what comes of a level, and run the next. A job of one level has no reducers."""
        parts = range(job.parts[0] if level == 0 else max(job.parts))
        mappers = min(self.settings.tasks, len(parts))
        reducers = min(self.settings.tasks, max(job.parts[level + 1 :], default=0))
        prefix = f"dwm-{fingerprint(job.folder.parent.address)}-"
        for left_by_a_kill in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
            shutil.rmtree(left_by_a_kill, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=prefix) as name:
            folder = Path(name)
            (folder / "tasks.pickle").write_bytes(pickle.dumps((job, level)))
            lines = (json.dumps(list(parts[first::mappers])) for first in range(mappers))
            (folder / "parts.txt").write_text("".join(f"{line}\n" for line in lines))
            self.launcher.launch(folder, reducers)
