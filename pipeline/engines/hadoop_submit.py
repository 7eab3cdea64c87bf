"""The mrjob script for a real cluster. It submits the job, and is what each task then runs.

Left to itself, mrjob calls `hadoop` eight times for a job, and each call starts a JVM. Here it
calls it once.
"""

import errno
import functools
import sys
import traceback

from mrjob.fs.base import Filesystem
from mrjob.fs.composite import CompositeFilesystem
from mrjob.fs.hadoop import HadoopFilesystem
from mrjob.fs.local import LocalFilesystem
from mrjob.hadoop import HadoopJobRunner

from pipeline.engines.hadoop_job import Exchange
from pipeline.storage.location import Location


class NativeHdfs(Filesystem):
    def can_handle_path(self, path: str) -> bool:
        return path.startswith("hdfs://")

    def mkdir(self, path: str) -> None:
        Location.of(path).create()

    def put(self, source: str, path: str) -> None:
        Location.of(path).write(Location.of(source).read())

    def rm(self, path: str) -> None:
        Location.of(path).remove()


class Runner(HadoopJobRunner):
    @functools.cached_property
    def fs(self) -> CompositeFilesystem:
        systems = CompositeFilesystem()
        # The `hadoop` command may know settings or credentials that our own client lacks.
        systems.add_fs("native", NativeHdfs(), disable_if=lambda error: True)
        systems.add_fs("hadoop", HadoopFilesystem(self._opts["hadoop_bin"]))
        systems.add_fs("local", LocalFilesystem())
        return systems

    def get_hadoop_version(self) -> str:
        return "3.0.0"  # mrjob asks only to tell YARN from what came before it

    def _wd_mirror(self) -> None:
        """Let Hadoop upload the stages, which may hold values, to its private staging folder."""


class Job(Exchange):
    def _runner_class(self) -> type[Runner]:
        return Runner


if __name__ == "__main__":
    try:
        Job.run()
    except PermissionError:
        # A task that is shut out of --out cannot leave a report there, but its status gets through.
        traceback.print_exc()
        sys.exit(errno.EACCES)
