"""Finds the caller's Spark session, or starts one."""

import contextlib
import os
import re
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from typing import IO

from pyspark import SparkContext
from pyspark.sql import SparkSession

from pipeline.engines.exchange import IMPATIENT_YARN, java_cause, worker_environment
from pipeline.errors import Mistake, WashError
from pipeline.planning.secrets import resolved, scrubbed
from pipeline.settings import SparkSettings

ONE_MACHINE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}


def session_for(settings: SparkSettings) -> SparkSession:
    if SparkContext._active_spark_context is None:
        return _start(settings)
    session = SparkSession.builder.getOrCreate()
    if settings.master not in (None, session.sparkContext.master):
        raise Mistake(
            f"A Spark session is already open at {session.sparkContext.master}, not at "
            f"{settings.master}. Stop it, or leave the master out."
        )
    return session


def _start(settings: SparkSettings) -> SparkSession:
    given = resolved("spark", "conf", settings.conf)
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ  # spark-submit has started the JVM
    master = settings.master or given.get("spark.master") or ("" if submitted else "local[*]")
    conf = {
        "spark.ui.showConsoleProgress": "false",
        **{f"spark.hadoop.{key}": value for key, value in IMPATIENT_YARN.items()},
        **{f"spark.executorEnv.{key}": value for key, value in worker_environment().items()},
    }
    if master:
        conf["spark.master"] = master
    if master.startswith("local"):
        conf |= ONE_MACHINE
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    if not submitted:
        conf["spark.app.name"] = "Data Washing Machine"
        _check_java()
        _check_reachable(master)
    os.environ.setdefault("PYSPARK_PYTHON", given.get("spark.pyspark.python", sys.executable))

    with _jvm_log(hide="spark.log.level" not in given) as log:
        try:
            return SparkSession.builder.config(map={**conf, **given}).getOrCreate()
        except Exception as error:
            log.seek(0)
            cause = java_cause(f"{error}\n{log.read()}") or str(error).partition("\n")[0]
            cause = scrubbed(cause, settings.conf, given)
            raise WashError(f"Spark did not start: {cause}") from None


def _check_java() -> None:
    home = os.getenv("JAVA_HOME")
    if not shutil.which("java", path=f"{home}/bin" if home else None):
        cure = "Install it, or set JAVA_HOME."
        raise Mistake(f"Spark needs Java 17 or later, and none was found. {cure}")


def _check_reachable(master: str) -> None:
    """Fail at once. Spark would retry for a minute, and then report another cause."""
    servers = re.findall(r"([^/,]+):(\d+)", master) if master.startswith("spark://") else []
    for host, port in servers:
        with contextlib.suppress(OSError), socket.create_connection((host, int(port)), timeout=10):
            return
    if servers:
        cure = "Start it, or correct its address."
        raise Mistake(f"The Spark master {master} does not answer. {cure}")


@contextlib.contextmanager
def _jvm_log(hide: bool) -> Iterator[IO[str]]:
    """Send the stderr of a JVM that starts in this block to a temporary file, if `hide`."""
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        terminal = os.dup(2)
        os.dup2(log.fileno() if hide else terminal, 2)
        try:
            yield log
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)
