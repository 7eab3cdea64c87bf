"""The file systems that an address can name: local, `s3://` and `hdfs://`."""

import functools
import os
import re
import socket
from typing import Any

import pyarrow.fs as arrow

from pipeline.errors import Mistake, as_mistake

STORES = ("s3://", "hdfs://")


def check_url(url: str) -> None:
    scheme, _, rest = url.partition("://")
    if not url.startswith(STORES):
        raise Mistake(
            f"{scheme}:// is not supported. Use a path, s3:// or hdfs://. "
            "--data and --write-to also take the databases that the Plugins task lists."
        )
    if re.search(r"^[^/]*@|^[^/]*:.*@|\?\w+=", rest):
        raise Mistake("An address cannot hold credentials or options. Put them in the environment.")


def locate(address: str) -> tuple[arrow.FileSystem, str]:
    """Return the file system of an address, and the path within it."""
    if address.startswith("s3://"):
        path = address.removeprefix("s3://")
        return _s3(path.partition("/")[0], os.getpid()), path
    if address.startswith("hdfs://"):
        server, _, path = address.removeprefix("hdfs://").partition("/")
        return _hdfs(server, os.getpid()), f"/{path}"
    return arrow.LocalFileSystem(), address


# A connection does not survive a fork, so each process has its own.
@functools.cache
def _s3(bucket: str, process: int) -> arrow.FileSystem:
    endpoint = os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL")
    region = os.getenv("AWS_REGION") or os.getenv("AWS_DEFAULT_REGION")
    if not (endpoint or region):
        region = arrow.resolve_s3_region(bucket)
    return arrow.S3FileSystem(endpoint_override=endpoint, region=region)


@functools.cache
def _hdfs(server: str, process: int) -> arrow.FileSystem:
    """Connect through hdfs-native, since Arrow's client needs libhdfs and a JVM in every worker."""
    missing = 'hdfs:// needs the hdfs extra. In the project: pip install ".[hdfs]"'
    with as_mistake(missing, ImportError):
        from hdfs_native.fsspec import HdfsFileSystem

    class Hdfs(HdfsFileSystem):
        def info(self, path: str, **options: Any) -> dict[str, Any]:
            try:
                return _with_mtime(super().info(path))
            except RuntimeError as error:  # how it reports a name node that does not answer
                raise OSError(f"hdfs://{server}: {error}") from None

        def ls(self, path: str, detail: bool = True, **options: Any) -> list[Any]:
            entries: list[Any] = super().ls(path, detail)
            return list(map(_with_mtime, entries)) if detail else entries

        def mv(self, path1: str, path2: str, **options: Any) -> None:
            super().mv(path1, path2, overwrite=True)

        def mkdir(self, path: str, create_parents: bool = True, **options: Any) -> None:
            private = path.endswith("/.work")  # checkpoints hold records
            super().mkdir(path, create_parents, permission=0o700 if private else 0o755)

        @classmethod
        def _strip_protocol(cls, path: str) -> str:
            return path  # it is no URL, so `#` and `?` are ordinary characters

    host, _, port = server.partition(":")
    if port:  # check it now, since the client would retry for minutes
        try:
            socket.create_connection((host, int(port)), timeout=10).close()
        except (OSError, ValueError) as error:
            message = f"hdfs://{server} does not answer ({error}). Check its address."
            raise Mistake(message) from None
    return arrow.PyFileSystem(arrow.FSSpecHandler(Hdfs(host or None, int(port) if port else None)))


def _with_mtime(entry: dict[str, Any]) -> dict[str, Any]:
    return {**entry, "mtime": entry["modification_time"] / 1000}
