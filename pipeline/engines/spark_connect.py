"""Opens a session on a Spark Connect server. Only the host and port of its address are shown."""

import contextlib
import re
from typing import Any, cast
from urllib.parse import unquote

from pyspark.sql import SparkSession

from pipeline.errors import Mistake, as_mistake

SECONDS_TO_ANSWER = 20
NO_CLIENT = 'Spark Connect needs its client. In the project: pip install ".[spark-connect]"'

_sessions: dict[object, Any] = {}


def shown(url: str) -> str:
    """Drop the parameters of an address, any of which may be a secret."""
    return re.split(r"[;?]", url)[0].rstrip("/")


def without_parameters(message: str, url: str) -> str:
    """Mask the values of an address's parameters, since a server may quote one that it refuses."""
    values = re.findall(r"=([^;]+)", url)
    for value in sorted({*values, *map(unquote, values)}, key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "***", message)
    return message


def is_connect(session: SparkSession) -> bool:
    return hasattr(type(session), "is_stopped")


def is_ours(session: SparkSession) -> bool:
    return session in _sessions.values()


def connected(url: str, conf: dict[str, str]) -> SparkSession:
    """Return our session on this server. All runs with the same settings share it."""
    _check_answers(url)
    if (key := (url, *conf.items())) not in _sessions or _sessions[key].is_stopped:
        _sessions[key] = _new_session(url, conf)
    return cast(SparkSession, _sessions[key])


def _new_session(url: str, conf: dict[str, str]) -> Any:
    # The usual builder would turn the caller's own use of pyspark over to Spark Connect.
    from pyspark.sql.connect.session import SparkSession

    session = SparkSession.builder.remote(url).config(map={**conf}).create()
    with contextlib.suppress(ImportError):  # In 3.5, this cannot be set.
        from pyspark.sql.connect.client.retries import DefaultPolicy

        # Give up on a server that has gone after half a minute, and not after ten minutes.
        session.client.set_retry_policies([DefaultPolicy(max_retries=6, max_backoff=13_000)])
    try:
        session.conf.get("spark.sql.session.timeZone")  # A wrong token is refused here.
    except Exception:
        session.stop()
        raise
    return session


def _check_answers(url: str) -> None:
    """Fail at once. The client would retry for ten minutes."""
    with as_mistake(NO_CLIENT, ImportError):
        import grpc
        from pyspark.sql.connect import client

    builder: Any = getattr(client, "DefaultChannelBuilder", client.ChannelBuilder)  # 4, or 3.5
    form = "Write it as sc://host:port/;name=value;name=value."
    with as_mistake(f"The address of {shown(url)} is not valid. {form}", ValueError):
        channel = builder(url).toChannel()
    try:
        with channel:
            channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=SECONDS_TO_ANSWER)
    except grpc.RpcError as error:
        # Any other status is an answer, such as that the server has no such method.
        if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
            cause = error.details().rpartition("last error: ")[2][:200]
            raise Mistake(
                f"The Spark Connect server {shown(url)} does not answer ({cause}). "
                "Start it, or correct its address."
            ) from None
