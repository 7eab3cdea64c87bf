"""Runs the mrjob script once, on a Hadoop cluster or on mrjob's local runner."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from pipeline.engines.exchange import IMPATIENT_YARN, java_cause, worker_environment
from pipeline.engines.hadoop_streaming import QUICK_JVM, Finished, Streaming
from pipeline.errors import Mistake, WashError
from pipeline.planning.secrets import resolved, scrubbed
from pipeline.settings import HadoopSettings

JOB_SCRIPT = Path(__file__).with_name("hadoop_job.py")
# The last still fits beside the job's master on a node of YARN's default size. A job that asked
# for more might wait for ever.
CONTAINERS_MB = (2048, 4096, 6144)
CONTAINER_SIZES = ("mapreduce.map.memory.mb", "mapreduce.reduce.memory.mb")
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

    def _submit(self, folder: Path, reducers: int) -> Finished:
        tasks, parts = folder / "tasks.pickle", folder / "parts.txt"
        steps, conf = ["--reduce"] if reducers else [], self._job_conf(reducers)
        env = {**worker_environment(), **SMALL_PYTHON, **self.env}
        if self.hadoop:
            # Hadoop cannot ship a file whose path has a space, as that of our package may.
            script = Path(shutil.copy(JOB_SCRIPT, folder))
            task = [self.python, script.name, "--step-num=0", "--tasks", tasks.name, *steps]
            user = worker_environment()["HADOOP_USER_NAME"]
            tmp_dir = self.settings.tmp_dir or f"hdfs:///user/{user}/tmp/mrjob"
            streaming = Streaming(self.hadoop, self.settings.streaming_jar, tmp_dir)
            return streaming.run(task, [script, tasks], parts, conf, env)
        options = {
            "python_bin": [self.python],
            "bootstrap_mrjob": False,  # it is installed beside us
            "local_tmp_dir": str(folder),
            "cmdenv": env,
            "jobconf": conf,
        }
        # The options go in a file, since other users can read a command line.
        (folder / "mrjob.conf").write_text(json.dumps({"runners": {"local": options}}))
        command = [sys.executable, "-P", str(JOB_SCRIPT), "--runner", "local", "--no-cat-output"]
        command += [
            "--conf-path",
            f"{folder}/mrjob.conf",
            "--tasks",
            str(tasks),
            *steps,
            str(parts),
        ]
        return subprocess.run(command, cwd=folder, input="", capture_output=True, errors="replace")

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
        verdict = re.search(r"failed with state \w+ due to: (.+)", log)
        last_line = log.strip().rpartition("\n")[2].partition("Command")[0]
        return java_cause(log) or (verdict[1] if verdict else last_line), (
            "No worker reported an error. Check that the cluster is up, and that each node "
            f"sees --out and has this package in {self.python}."
        )

    def _job_conf(self, reducers: int) -> dict[str, str]:
        return {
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
        }
