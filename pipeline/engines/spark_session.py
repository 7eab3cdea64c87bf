"""Finds the caller's Spark session, classic or Spark Connect, or starts one."""

import contextlib
import os
import pickle
import re
import shutil
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import IO, Any

import cloudpickle
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from pipeline.databases.passwords import expanded
from pipeline.engines.exchange import IMPATIENT_YARN, java_cause, worker_environment
from pipeline.engines.spark_connect import connected, is_connect, is_ours, shown, without_parameters
from pipeline.errors import Mistake, WashError
from pipeline.planning.secrets import resolved, scrubbed
from pipeline.settings import SparkSettings

ONE_MACHINE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.ui.enabled": "false",
}
# Our JVMs only pass compressed batches on. Optimising that code took more time than running it.
QUICK_JVM = "-XX:TieredStopAtLevel=1"
ONLY_PASSING_BYTES = {
    "spark.executorEnv.JDK_JAVA_OPTIONS": QUICK_JVM,
    "spark.locality.wait": "0",
    "spark.shuffle.compress": "false",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
}

_chosen: ContextVar[SparkSession | None] = ContextVar("session", default=None)


@contextlib.contextmanager
def using(session: SparkSession) -> Iterator[None]:
    """Give this session to the runs that this thread makes in the block."""
    before = _chosen.get()
    _chosen.set(session)
    try:
        yield
    finally:
        _chosen.set(before)  # A generator may end in another context, which `reset` refuses.


def session_for(settings: SparkSettings) -> SparkSession:
    master = _master(settings)
    # A server takes any number of sessions, so the caller's is no obstacle to one of our own.
    session = _chosen.get() or (None if master.startswith("sc://") else _open_session())
    session = session or _new_session(master, settings)
    if master and not _is_at(session, master):
        raise Mistake(
            f"A Spark session is already open at {_address(session)}, not at {shown(master)}. "
            "Stop it, or leave the master out."
        )
    return session


def described(session: SparkSession) -> str:
    return f"Spark {session.version} at {_address(session)}"


def cores(session: SparkSession) -> int:
    if not is_connect(session):
        return session.sparkContext.defaultParallelism
    # Spark Connect does not tell, but it cuts a range into one partition for each core.
    partitions = session.range(100_000).selectExpr("spark_partition_id() as number")
    return int(partitions.selectExpr("max(number) + 1").collect()[0][0])


def for_workers(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wrap a function for `mapInArrow`, so that workers of any session get our environment."""
    environment, pickled = worker_environment(), cloudpickle.dumps(function)

    # Polars reads its variables only once. A nested function is pickled by value, so a worker
    # gets this far without importing this package, and Polars with it.
    def run(batches: Any) -> Any:
        for name, value in environment.items():
            os.environ.setdefault(name, value)
        return pickle.loads(pickled)(batches)

    return run


def cause_of(error: Exception, log: str = "") -> str:
    if refusal := re.search(r'^\s*details = "(.+)"$', str(error), re.MULTILINE):  # by gRPC
        return refusal[1]
    return java_cause(f"{error}\n{log}") or str(error).partition("\n")[0]


def _master(settings: SparkSettings) -> str:
    master = resolved("spark", None, {"master": settings.master or ""})["master"]
    try:
        return expanded(master)
    except Mistake as mistake:  # It quotes the address, which may also spell out a secret.
        raise Mistake(str(mistake).replace(master, shown(master))) from None


def _address(session: SparkSession) -> str:
    return (
        f"sc://{session.client.host}" if is_connect(session) else str(session.sparkContext.master)
    )


def _is_at(session: SparkSession, master: str) -> bool:
    """A Spark Connect session tells its host, but not its port."""
    if is_connect(session):
        return _address(session) == re.sub(r":\d+$", "", shown(master)).lower()
    return _address(session) == master


def _open_session() -> SparkSession | None:
    # The usual class knows only those Spark Connect sessions that its own `getOrCreate` made.
    connect = sys.modules.get("pyspark.sql.connect.session")
    for kind in [SparkSession, *([connect.SparkSession] if connect else [])]:
        with contextlib.suppress(PySparkRuntimeError):  # which says that there is none
            if _is_open(session := kind.active()) and not is_ours(session):
                return session
    return None


def _is_open(session: Any) -> bool:
    if is_connect(session):
        return not session.is_stopped
    return hasattr(session.sparkContext, "defaultParallelism")  # which a stopped context lacks


def _new_session(master: str, settings: SparkSettings) -> SparkSession:
    given = resolved("spark", "conf", settings.conf)
    conf = dict(given)
    master = master or conf.get("spark.master", "")
    conf.pop("spark.master", None)
    remote = conf.pop("spark.remote", None) or os.getenv("SPARK_REMOTE", "")
    if master.startswith("sc://"):
        master, remote = "", master
    if master and remote:
        raise Mistake(
            f"The master is {master}, but SPARK_REMOTE or spark.remote names {shown(remote)}. "
            "Leave out one of them."
        )
    with _jvm_log(hide="spark.log.level" not in given) as log:
        try:
            if remote.startswith("sc://"):
                return connected(remote, conf)
            return _start(master, remote, conf)
        except WashError:
            raise
        except Exception as error:
            log.seek(0)
            cause = scrubbed(cause_of(error, log.read()), settings.conf, given)
            raise WashError(f"Spark did not start: {without_parameters(cause, remote)}") from None


def _start(master: str, remote: str, given: dict[str, str]) -> SparkSession:
    """Start a JVM, unless spark-submit has. With a `remote` such as `local`, it is a server."""
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    master = master or remote or ("" if submitted else "local[*]")
    conf = {
        **ONLY_PASSING_BYTES,
        "spark.ui.showConsoleProgress": "false",
        **{f"spark.hadoop.{key}": value for key, value in IMPATIENT_YARN.items()},
        **{f"spark.executorEnv.{key}": value for key, value in worker_environment().items()},
    }
    if master:
        conf["spark.remote" if remote else "spark.master"] = master
    if master.startswith("local"):
        conf |= ONE_MACHINE
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    if not submitted:
        conf["spark.app.name"] = "Data Washing Machine"
        _check_java()
        _check_reachable(master)
    os.environ.setdefault("SPARK_SUBMIT_OPTS", QUICK_JVM)
    os.environ.setdefault("PYSPARK_PYTHON", given.get("spark.pyspark.python", sys.executable))
    return SparkSession.builder.config(map={**conf, **given}).getOrCreate()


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
