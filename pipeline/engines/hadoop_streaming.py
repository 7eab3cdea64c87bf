"""Submits the mrjob script to a cluster with one call of `hadoop`.

mrjob's own runner makes eight calls for a job, each of which starts a JVM. It would also put the
stages, which may hold values, in a folder that others can read.
"""

import contextlib
import os
import secrets
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import Mistake, WashError
from pipeline.storage.location import Location

A_MAPPER_FOR_EACH_LINE = "org.apache.hadoop.mapred.lib.NLineInputFormat"
HOMES = ("HADOOP_PREFIX", "HADOOP_HOME", "HADOOP_INSTALL", "HADOOP_MAPRED_HOME")
PACKAGED_HOME = Path("/usr/lib/hadoop-mapreduce")  # as on Amazon EMR
# These JVMs only pass lines on, so they should start fast and not warm up.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:ActiveProcessorCount=1"

Finished = subprocess.CompletedProcess[str]


@dataclass(frozen=True)
class Streaming:
    hadoop: str
    jar: str | None
    tmp_dir: str

    def run(
        self,
        task: list[str],
        files: list[Path],
        parts: Path,
        conf: Mapping[str, str],
        env: Mapping[str, str],
    ) -> Finished:
        """Run `task` as the mapper of each line of `parts`, and as the reducer if there are any."""
        words = ["jar", self.jar or self._found_jar(), "-files", ",".join(map(Path.as_uri, files))]
        words += [word for key, value in conf.items() for word in ("-D", f"{key}={value}")]
        words += [word for key, value in env.items() for word in ("-cmdenv", f"{key}={value}")]
        words += [
            "-inputformat",
            A_MAPPER_FOR_EACH_LINE,
            "-mapper",
            shlex.join([*task, "--mapper"]),
        ]
        if conf["mapreduce.job.reduces"] != "0":
            words += ["-reducer", shlex.join([*task, "--reducer"])]
        with self._folder_with(parts) as folder:
            return self._call(
                *words, "-input", f"{folder}/{parts.name}", "-output", f"{folder}/out"
            )

    def _found_jar(self) -> str:
        homes = [Path(home) for home in map(os.getenv, HOMES) if home]
        for home in (*homes, Path(self.hadoop).resolve().parents[1], PACKAGED_HOME):
            if jars := list(home.rglob("hadoop-streaming*.jar")):
                return str(min(jars, key=lambda jar: (len(jar.parts), len(jar.name))))
        raise Mistake("There is no hadoop-streaming.jar. Name it as hadoop: streaming_jar.")

    @contextlib.contextmanager
    def _folder_with(self, file: Path) -> Iterator[str]:
        """Give a new folder of the cluster that holds the file, for the length of the block."""
        folder = f"{self.tmp_dir.rstrip('/')}/dwm-{secrets.token_hex(6)}"
        with contextlib.ExitStack() as stack:
            if _has_put(file, folder):
                stack.callback(Location.of(folder).remove)
            else:  # The command is slower, but may know settings or credentials that we lack.
                self._change_files("-mkdir", "-p", folder)
                stack.callback(self._call, "fs", "-rm", "-R", "-f", "-skipTrash", folder)
                self._change_files("-put", file.as_uri(), folder)
            yield folder

    def _change_files(self, *words: str) -> None:
        if (run := self._call("fs", *words)).returncode:
            cause = run.stderr.strip().rpartition(f"{words[0][1:]}: ")[2].partition("\n")[0]
            raise WashError(
                f"A Hadoop job failed: its files cannot be put in {self.tmp_dir}: {cause}\n"
                "Set hadoop: tmp_dir to a folder of the cluster that you may write to."
            )

    def _call(self, *words: str) -> Finished:
        options = f"{QUICK_JVM} {os.getenv('HADOOP_CLIENT_OPTS', '')}"
        # Hadoop's local runner would take a file in the working directory for one that we ship.
        with tempfile.TemporaryDirectory(prefix="dwm-") as empty:
            return subprocess.run(
                [self.hadoop, *words],
                cwd=empty,
                env={**os.environ, "HADOOP_CLIENT_OPTS": options},
                input="",
                capture_output=True,
                errors="replace",
            )


def _has_put(file: Path, folder: str) -> bool:
    """Try to copy the file with our own client of HDFS, which starts no JVM."""
    if folder.startswith("hdfs://"):
        with contextlib.suppress(OSError, WashError):
            Location.of(folder).create()
            (Location.of(folder) / file.name).write(file.read_bytes())
            return True
    return False
