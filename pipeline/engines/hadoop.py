"""Hadoop MapReduce: one mrjob step for each shuffle, with the maps fused into it."""

import dataclasses
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pipeline.engines.exchange import (
    IMPATIENT_YARN,
    Serializer,
    Stage,
    feeders,
    java_cause,
    worker_environment,
)
from pipeline.errors import WashError
from pipeline.fingerprints import fingerprint
from pipeline.flow.rows import Rows
from pipeline.flow.stored import Sink
from pipeline.planning.secrets import resolved, scrubbed
from pipeline.settings import HadoopSettings
from pipeline.storage.location import Location

JOB_SCRIPT = Path(__file__).with_name("hadoop_job.py")


class HadoopEngine:
    cores = 1  # a small input is not worth more tasks, each of which starts a JVM

    def __init__(self, settings: HadoopSettings, serializer: Serializer) -> None:
        self.settings, self.serializer = settings, serializer
        self.hadoop = shutil.which("hadoop")
        if not self.hadoop and (home := os.getenv("HADOOP_HOME")):
            self.hadoop = shutil.which("hadoop", path=f"{home}/bin")
        self.python = settings.python or sys.executable
        self.conf = resolved("hadoop", "conf", settings.conf)
        self.env = resolved("hadoop", "env", settings.env)

    def __str__(self) -> str:
        if self.hadoop:
            return "Hadoop MapReduce"
        return "mrjob's local runner, since there is no `hadoop` on PATH or in HADOOP_HOME"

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
            self._launch(folder, min(self.settings.tasks, rows.parts) if reducer else 0)

    def _from_storage(self, stage: Stage, job: Location) -> Stage:
        """A MapReduce job has only one shuffle, so run and save any earlier one first."""
        if not feeders(stage.rows) or _is_one_part(stage.rows):
            return stage
        sink = Sink.within(job)
        self._run(stage.rows, sink, job)
        return dataclasses.replace(stage, rows=sink.stored(stage.rows.parts))

    def _launch(self, folder: Path, reducers: int) -> None:
        runner = "hadoop" if self.hadoop else "local"
        # The options go in a file, since other users can read a command line.
        options = {"runners": {runner: self._options(folder, reducers)}}
        (folder / "mrjob.conf").write_text(json.dumps(options))
        command = [sys.executable, "-P", str(JOB_SCRIPT), "--runner", runner, "--no-cat-output"]
        command += ["--conf-path", f"{folder}/mrjob.conf", "--tasks", f"{folder}/tasks.pickle"]
        if reducers:
            command.append("--reduce")
        command.append(f"{folder}/parts.txt")
        # Hadoop's local runner would take a file in the working directory for one that we ship.
        empty = tempfile.mkdtemp(dir=folder)
        run = subprocess.run(command, cwd=empty, input="", capture_output=True, errors="replace")
        if run.returncode:
            last_line = run.stderr.strip().rpartition("\n")[2]
            cause = java_cause(run.stderr) or last_line.partition("Command")[0]
            cause = scrubbed(cause, self.settings.conf, self.conf)
            cause = scrubbed(cause, self.settings.env, self.env)
            raise WashError(
                f"A Hadoop job failed: {cause}\n"
                "No worker reported an error. Check that the cluster is up, and that each node "
                f"sees --out and has this package in {self.python}."
            )

    def _options(self, folder: Path, reducers: int) -> dict[str, Any]:
        options: dict[str, Any] = {
            "python_bin": [self.python],
            "bootstrap_mrjob": False,  # it is installed beside us
            "check_input_paths": False,
            "read_logs": False,
            "local_tmp_dir": str(folder),
            "cmdenv": {**worker_environment(), **self.env},
            "jobconf": {
                **IMPATIENT_YARN,
                "mapreduce.job.name": "Data Washing Machine",
                "mapreduce.task.timeout": "0",  # a task is silent while it works on a part
                "mapreduce.client.completion.pollinterval": "250",
                "mapreduce.client.progressmonitor.pollinterval": "250",
                **self.conf,
                "mapreduce.job.reduces": str(reducers),
            },
        }
        if self.hadoop:
            options["hadoop_bin"] = [self.hadoop]
            options["hadoop_streaming_jar"] = self.settings.streaming_jar
        return options


def _is_one_part(rows: Rows) -> bool:
    """Whether all stages have one part, so that one mapper can run them without a shuffle."""
    return rows.parts == 1 and all(_is_one_part(stage.rows) for stage in feeders(rows))
