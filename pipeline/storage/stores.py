"""The stores that an address can name: local, `s3://` and `hdfs://`."""

import functools
import os
import re

from pipeline.errors import Mistake, as_mistake
from pipeline.storage.base import Store
from pipeline.storage.disk import Disk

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


def locate(address: str) -> tuple[Store, str]:
    """Return the store of an address, and the path within it."""
    if address.startswith("s3://"):
        path = address.removeprefix("s3://")
        return _s3(path.partition("/")[0], os.getpid()), path
    if address.startswith("hdfs://"):
        server, _, path = address.removeprefix("hdfs://").partition("/")
        return _hdfs(server, os.getpid()), f"/{path}"
    return Disk(), address


# A connection does not survive a fork, so each process has its own.
@functools.cache
def _s3(bucket: str, process: int) -> Store:
    from pipeline.storage.s3 import Bucket  # boto3 is slow to import

    return Bucket(bucket)


@functools.cache
def _hdfs(server: str, process: int) -> Store:
    missing = 'hdfs:// needs the hdfs extra. In the project: pip install ".[hdfs]"'
    with as_mistake(missing, ImportError):
        from pipeline.storage.hdfs import Hdfs

    return Hdfs(server)
