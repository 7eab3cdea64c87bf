"""Submits one streaming job through mrjob, to a Hadoop cluster or to mrjob's local runner."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from pipeline.engines.exchange import IMPATIENT_YARN, java_cause, worker_environment
from pipeline.errors import WashError
from pipeline.planning.secrets import resolved, scrubbed
from pipeline.settings import HadoopSettings

JOB_SCRIPT = Path(__file__).with_name("hadoop_job.py")


class Launcher:
    def __init__(self, settings: HadoopSettings) -> None:
        self.settings = settings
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

    def launch(self, folder: Path, reducers: int) -> None:
        """Run the job whose `tasks.pickle` and `parts.txt` are in the folder."""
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
