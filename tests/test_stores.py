"""What a `Location` does alike on a disk, S3 and HDFS."""

import gzip
import json
import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.storage.base import LostReplica
from pipeline.storage.disk import Disk
from pipeline.storage.location import Location

pytestmark = pytest.mark.slow


@pytest.fixture
def places(remote):
    return remote / "a#b?.csv", Location.of("local.csv")


def test_any_range_is_read(places):
    content = random.Random(0).randbytes(300_000)
    for place in places:
        place.write(content)
        assert place.head(99) == content[:99]
        assert place.mapped().to_pybytes() == place.read() == place.open().read() == content
        with place.open_seekable() as file:
            for start, length in [(200_001, 70_000), (5, 0), (299_990, 99), (300_000, 1), (1, 1)]:
                file.seek(start)
                assert file.read(length) == content[start : start + length]
            file.seek(-4, os.SEEK_END)
            assert file.read() == content[-4:]
        place.write(b"")
        assert place.head(99) == place.read() == b""


def test_parquet_and_packed_files_are_read(remote):
    table = pa.table({"number": range(1000)})
    with (remote / "t.parquet").writing() as file:
        pq.write_table(table, file, row_group_size=100)
    groups = pq.ParquetFile((remote / "t.parquet").open_seekable())
    assert groups.read_row_group(3) == table.slice(300, 100)
    (remote / "t.csv.gz").write(gzip.compress(b"id\n1\n"))
    assert (remote / "t.csv.gz").open().read() == b"id\n1\n"


def test_a_stamp_outlasts_json_and_follows_a_quick_edit_of_the_same_size(places):
    for place in places:
        with pytest.raises(FileNotFoundError):
            place.digest()
        place.write(b"Ada")
        stamp, digest = json.loads(json.dumps(place.stamp)), place.digest()
        assert place.stamp == stamp
        place.write(b"Eve")
        assert place.stamp != stamp
        assert place.digest() != digest


def test_a_failed_write_leaves_the_old_file_and_nothing_else(places):
    def write_half(place):
        with place.writing() as file:
            file.write(b"half")
            raise ZeroDivisionError

    for place in places:
        place.write(b"whole")
        with pytest.raises(ZeroDivisionError):
            write_half(place)
        assert place.read() == b"whole"
        assert place.parent.names() == {place.name}


def test_the_top_of_a_store_keeps_its_scheme():
    assert Location.of("hdfs:///") == Location.of("hdfs:///data/").parent


def test_a_folder_is_moved_whole(remote):
    (remote / "old").create()
    sizes = {"part-00000.csv": 3, "_SUCCESS": 0}
    for name, size in sizes.items():
        (remote / "old" / name).write(b"x" * size)
    (remote / "old").move(remote / "new")
    assert remote.sizes() == {"new": None}
    assert (remote / "new").sizes() == sizes


def test_a_write_that_meets_a_lost_node_is_tried_again_under_a_new_name(monkeypatch):
    drafts, writer = [], Disk.writer

    def unlucky(store, path):
        drafts.append(path)
        if len(drafts) < 3 or "never" in path:
            raise LostReplica("No route to host")
        return writer(store, path)

    monkeypatch.setattr(Disk, "writer", unlucky)
    (file := Location.of("file")).write(b"whole")
    assert (file.read(), len(set(drafts))) == (b"whole", 3)
    with pytest.raises(LostReplica):
        Location.of("never").write(b"")
