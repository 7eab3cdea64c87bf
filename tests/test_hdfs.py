"""What is special about HDFS: modes, the umask, and calls that it refuses."""

import os
import secrets
import subprocess
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hadoop_cluster import CACHE, JAVA, OPENS
from helpers import CLASSIC, free_port, serving

import pipeline
from pipeline import Mistake, WashError
from pipeline.storage import stores
from pipeline.storage.hadoop_site import UMASK, umask
from pipeline.storage.location import Location

on_hdfs = pytest.mark.hadoop


@pytest.fixture
def folder():
    folder = Location.of(f"{os.environ['DWM_TEST_HDFS']}/{secrets.token_hex(4)}")
    folder.create()
    return folder


@pytest.fixture
def client():
    from hdfs_native import Client

    return Client(os.environ["DWM_TEST_HDFS"])


@pytest.fixture
def reconnect(monkeypatch):
    """Give new connections these settings, and perhaps another user."""

    def with_settings(settings, user=None):
        entries = "".join(
            f"<property><name>{name}</name><value>{value}</value></property>"
            for name, value in settings.items()
        )
        Path("core-site.xml").write_text(f"<configuration>{entries}</configuration>")
        monkeypatch.setenv("HADOOP_CONF_DIR", str(Path.cwd()))
        if user:
            monkeypatch.setenv("HADOOP_USER_NAME", user)
        stores._hdfs.cache_clear()

    yield with_settings
    stores._hdfs.cache_clear()


def path(place):
    return stores.locate(place.address)[1]


def modes(client, *places):
    return [client.get_file_info(path(place)).permission for place in places]


def java(program, *words):
    options = [*JAVA.split(), OPENS, "-cp", f"{CACHE}/*"]
    return ["java", *options, f"org.apache.hadoop.hdfs.{program}", *words]


def administer(server, *words):
    subprocess.run(java("tools.DFSAdmin", "-fs", server, *words), check=True, capture_output=True)


def refusal(call, *arguments):
    with pytest.raises(WashError) as caught:
        call(*arguments)
    message = str(caught.value)
    assert len(message) < 300
    assert "\n" not in message
    assert "org.apache" not in message
    return message


@pytest.mark.parametrize(
    ("text", "mask"),
    [("", 0o022), ("077", 0o077), ("0027", 0o027), ("u=rwx,g=rx,o=", 0o027), ("a+rwx,go-w", 0o022)],
)
def test_a_umask_is_octal_or_symbolic(text, mask):
    assert umask({UMASK: text}) == mask


def test_a_umask_that_makes_no_sense():
    with pytest.raises(Mistake, match=UMASK):
        umask({UMASK: "099"})


@on_hdfs
def test_the_umask_holds_for_folders_files_and_what_workers_wrote(folder, client, reconnect):
    (folder / "theirs").write(b"")
    reconnect({UMASK: "027"})
    file = folder / "out/.work/draft/links.csv"
    file.write(b"")
    (folder / "theirs").keep_as_private_as([])
    assert modes(client, file, folder / "theirs") == [0o640, 0o640]
    assert modes(client, file.parent, file.parent.parent, folder / "out") == [0o750, 0o700, 0o750]


@on_hdfs
@pytest.mark.parametrize(
    ("mode", "above", "group", "expected"),
    [
        (0o644, 0o755, "others", 0o644),
        (0o640, 0o755, None, 0o640),
        (0o640, 0o755, "others", 0o600),
        (0o600, 0o755, None, 0o600),
        (0o644, 0o750, None, 0o640),
        (0o644, 0o700, None, 0o600),
    ],
)
def test_a_file_is_as_private_as_an_input(folder, client, mode, above, group, expected):
    data, result, local = folder / "in/data.csv", folder / "result", Location.of("result")
    for file in (data, result, local):
        file.write(b"")
    Path("result").chmod(0o644)
    client.set_permission(path(data), mode)
    client.set_permission(path(data.parent), above)
    client.set_owner(path(data), group=group)
    for file in (result, local):
        file.keep_as_private_as([data])
    assert modes(client, result) == [expected]
    assert Path("result").stat().st_mode & 0o777 == (0o644 if expected == 0o644 else 0o600)


@on_hdfs
def test_the_result_of_a_private_file_is_private(folder, client, table):
    table.chmod(0o640)
    pipeline.link(table, out=folder.address, rows_per_file=200, **CLASSIC)
    assert (folder / "links.csv").is_folder()
    assert set(modes(client, *folder.children())) == {0o600, 0o700}


@on_hdfs
def test_each_call_of_a_stranger_is_refused_in_a_line(folder, client, reconnect):
    file = folder / "file"
    file.write(b"id\n1\n")
    client.set_permission(path(folder), 0o700)
    reconnect({}, user="stranger")
    calls = [file.exists, file.read, file.open, file.digest, file.remove, folder.names]
    calls += [(folder / "new").create, lambda: file.write(b""), lambda: file.move(folder / "new")]
    for call in [*calls, lambda: file.keep_as_private_as([])]:
        assert "Permission denied: user=stranger" in refusal(call)


@on_hdfs
def test_a_full_quota(folder):
    (folder / "old").write(b"old")
    administer(os.environ["DWM_TEST_HDFS"], "-setSpaceQuota", "1m", path(folder))
    assert "DiskSpace quota" in refusal((folder / "old").write, b"new")
    assert folder.names() == {"old"}
    assert (folder / "old").read() == b"old"


@on_hdfs
def test_a_file_that_vanishes_while_it_is_read(folder):
    def keep_reading(file):
        for _ in range(600):  # The data node drops the block within a few heartbeats.
            file.read(1)
            time.sleep(0.1)

    (folder / "file").write(bytes(600))
    with (folder / "file").open_seekable() as file:
        (folder / "file").remove()
        assert refusal(keep_reading, file) == f"{folder}/file: All DataNodes failed"
        assert "All DataNodes failed" in refusal(pq.ParquetFile, file)


@on_hdfs
def test_a_name_node_in_safe_mode_and_then_gone(reconnect):
    """It has a name node of its own, since other tests are using the cluster's."""
    port = free_port()
    server = f"hdfs://127.0.0.1:{port}"
    options = ["-fs", server, f"-Dhadoop.tmp.dir={Path.cwd()}"]
    options += ["-Ddfs.namenode.http-address=127.0.0.1:0"]
    command = java("server.namenode.NameNode", *options)
    subprocess.run([*command, "-format", "-force"], check=True, capture_output=True)
    reconnect({"dfs.client.failover.max.attempts": 2, "dfs.client.failover.sleep.base.millis": 200})
    file = Location.of(f"{server}/file")
    with serving(command, port):
        unclosed = file.writing()
        unclosed.__enter__()
        administer(server, "-safemode", "enter")
        assert "safe mode" in refusal(file.write, b"")
    assert server in refusal(unclosed.__exit__, None, None, None)
    assert "name node does not answer" in refusal(file.exists)
    start = time.monotonic()
    assert "name node does not answer" in refusal(file.remove)
    assert time.monotonic() - start < 0.3
