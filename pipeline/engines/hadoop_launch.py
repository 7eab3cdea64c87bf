"""Submits one streaming job through mrjob, to a Hadoop cluster or to mrjob's local runner."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from pipeline.engines.exchange import IMPATIENT_YARN, java_cause, worker_environment
from pipeline.errors import Mistake, WashError
from pipeline.planning.secrets import resolved, scrubbed
from pipeline.settings import HadoopSettings

SCRIPTS = {"local": "hadoop_job.py", "hadoop": "hadoop_submit.py"}
# The last still fits beside the job's master on a node of YARN's default size. A job that asked
# for more might wait for ever.
CONTAINERS_MB = (2048, 4096, 6144)
CONTAINER_SIZES = ("mapreduce.map.memory.mb", "mapreduce.reduce.memory.mb")
# These JVMs only pass lines on, so they should start fast and not warm up.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:ActiveProcessorCount=1"
# YARN also limits the memory that is only reserved. Left alone, a task's JVM takes most of the
# container for its heap and 1 GB for classes, Arrow 1 GB, and each thread 64 MB.
SMALL_JVM = f"-Xmx400m -XX:CompressedClassSpaceSize=128m {QUICK_JVM}"
SMALL_PYTHON = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_ARENA_MAX": "1",
    "OMP_NUM_THREADS": "1",
    "TOKIO_WORKER_THREADS": "1",
}
OUTGROWN = re.compile(r"beyond .* memory limits?\. Current usage: .*? virtual memory used")
TOO_LARGE = re.compile("more than the supported max container|greater than maximum allowed")


class Launcher:
    def __init__(self, settings: HadoopSettings) -> None:
        self.settings = settings
        self.hadoop = shutil.which("hadoop")
        if not self.hadoop and (home := os.getenv("HADOOP_HOME")):
            self.hadoop = shutil.which("hadoop", path=f"{home}/bin")
        self.python = settings.python or sys.executable
        self.conf = resolved("hadoop", "conf", settings.conf)
        self.env = resolved("hadoop", "env", settings.env)
        is_chosen = self.conf.keys() & CONTAINER_SIZES
        self.container_mb, *self.larger_mb = CONTAINERS_MB[: 1 if is_chosen else None]

    def __str__(self) -> str:
        if self.hadoop:
            return "Hadoop MapReduce"
        return "mrjob's local runner, since there is no `hadoop` on PATH or in HADOOP_HOME"

    def launch(self, folder: Path, reducers: int) -> None:
        """Run the job whose `tasks.pickle` and `parts.txt` are in the folder."""
        while (run := self._submit(folder, reducers)).returncode:
            if not (OUTGROWN.search(run.stderr) and self.larger_mb):
                raise self._failure(run.stderr)
            self.container_mb = self.larger_mb.pop(0)  # for the later jobs too

    def _submit(self, folder: Path, reducers: int) -> subprocess.CompletedProcess[str]:
        runner = "hadoop" if self.hadoop else "local"
        # The options go in a file, since other users can read a command line.
        options = {"runners": {runner: self._options(folder, reducers)}}
        (folder / "mrjob.conf").write_text(json.dumps(options))
        # Hadoop cannot ship a file whose path has a space, as that of our package may.
        script = shutil.copy(Path(__file__).with_name(SCRIPTS[runner]), folder)
        command = [sys.executable, "-P", str(script), "--runner", runner, "--no-cat-output"]
        command += ["--conf-path", f"{folder}/mrjob.conf", "--tasks", f"{folder}/tasks.pickle"]
        if reducers:
            command.append("--reduce")
        command.append(f"{folder}/parts.txt")
        client = f"{QUICK_JVM} {os.getenv('HADOOP_CLIENT_OPTS', '')}"
        return subprocess.run(
            command,
            # Hadoop's local runner would take a file in the working directory for one that we ship.
            cwd=tempfile.mkdtemp(dir=folder),
            env={**os.environ, "HADOOP_CLIENT_OPTS": client},
            input="",
            capture_output=True,
            errors="replace",
        )

    def _failure(self, log: str) -> WashError:
        if f"subprocess failed with code {errno.EACCES}\n" in log:
            return Mistake(
                "Hadoop runs tasks as another user, who may not enter the checkpoints in --out. "
                "They hold records, so they stay private.\nGive --out an hdfs:// or s3:// address."
            )
        cause, cure = self._explained(log)
        cause = scrubbed(cause, self.settings.conf, self.conf)
        cause = scrubbed(cause, self.settings.env, self.env)
        return WashError(f"A Hadoop job failed: {cause}\n{cure}")

    def _explained(self, log: str) -> tuple[str, str]:
        sizes = f"{' and '.join(CONTAINER_SIZES)} under hadoop: conf"
        if outgrown := OUTGROWN.search(log):
            return f"a task ran {outgrown[0]}.", f"Raise {sizes}."
        if TOO_LARGE.search(log):
            size = self.conf.get(CONTAINER_SIZES[0], self.container_mb)
            cure = f"Raise its yarn.scheduler.maximum-allocation-mb, or try smaller {sizes}."
            return f"YARN refuses containers of {size} MB.", cure
        if refusal := re.search(r"^STDERR: (?:mkdir|put): (.+)", log, re.MULTILINE):
            cure = "Set hadoop: tmp_dir to a folder of the cluster that you may write to."
            return f"its files cannot be put in {self._tmp_dir}: {refusal[1]}", cure
        verdict = re.search(r"failed with state \w+ due to: (.+)", log)
        last_line = log.strip().rpartition("\n")[2].partition("Command")[0]
        return java_cause(log) or (verdict[1] if verdict else last_line), (
            "No worker reported an error. Check that the cluster is up, and that each node "
            f"sees --out and has this package in {self.python}."
        )

    @property
    def _tmp_dir(self) -> str:
        user = worker_environment()["HADOOP_USER_NAME"]
        return self.settings.tmp_dir or f"hdfs:///user/{user}/tmp/mrjob"

    def _options(self, folder: Path, reducers: int) -> dict[str, Any]:
        options: dict[str, Any] = {
            "python_bin": [self.python],
            "bootstrap_mrjob": False,  # it is installed beside us
            "check_input_paths": False,
            "read_logs": False,
            "local_tmp_dir": str(folder),
            "cmdenv": {**worker_environment(), **SMALL_PYTHON, **self.env},
            "jobconf": {
                **IMPATIENT_YARN,
                "mapreduce.job.name": "Data Washing Machine",
                "mapreduce.task.timeout": "0",  # a task is silent while it works on a part
                "mapreduce.client.completion.pollinterval": "250",
                "mapreduce.client.progressmonitor.pollinterval": "250",
                "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": "250",
                "yarn.app.mapreduce.am.command-opts": SMALL_JVM,
                "mapreduce.map.java.opts": SMALL_JVM,
                "mapreduce.reduce.java.opts": SMALL_JVM,
                "mapreduce.task.io.sort.mb": "100",  # a site's own may not fit in that heap
                **dict.fromkeys(CONTAINER_SIZES, str(self.container_mb)),
                **self.conf,
                "mapreduce.job.reduces": str(reducers),
            },
        }
        if self.hadoop:
            options["hadoop_bin"] = [self.hadoop]
            options["hadoop_streaming_jar"] = self.settings.streaming_jar
            options["hadoop_tmp_dir"] = self._tmp_dir
        return options
