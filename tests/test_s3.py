"""What is special about S3: regions, and moves that are copies."""

import random

import pytest
from s3_server import LARGEST_COPY, UNCOPYABLE, ask, new_bucket, traffic

from pipeline import WashError
from pipeline.storage.location import Location
from pipeline.workspace.folder import ResultFolder

pytestmark = pytest.mark.slow
LARGE = random.Random(0).randbytes(5 * LARGEST_COPY + 1)


@pytest.fixture
def folder(s3, request, monkeypatch):
    monkeypatch.setattr("pipeline.storage.s3.BYTES_IN_A_PART", LARGEST_COPY)
    return Location.of(f"{new_bucket('strict')}/{request.node.name} é+")


def publish(out, files):
    draft = ResultFolder(out).draft()
    for name, content in files.items():
        (draft / name).write(content)
    ResultFolder(out).publish({})


def contents(out):
    return {file.name: file.read() for file in out.children() if file.name != ".work"}


def staged_uploads(bucket):
    return ask(f"{bucket.removeprefix('s3://')}?uploads").count(b"<Upload>")


def test_a_file_too_large_for_one_copy_is_moved_by_the_server(folder):
    (folder / "draft").write(LARGE)
    before = traffic()
    (folder / "draft").move(folder / "result")
    assert traffic() - before < len(LARGE) / 20
    assert contents(folder) == {"result": LARGE}


def test_a_failed_copy_leaves_the_last_result(folder):
    publish(folder, {"links.csv": b"old", "golden.csv": b"old", "entities.parquet": LARGE})
    (folder / "golden.csv").write(b"edited")
    before = contents(folder)
    assert before["entities.parquet"] == LARGE
    new = {"links.csv": UNCOPYABLE, "golden.csv": b"new", "entities.parquet": b"new"}
    with pytest.raises(WashError, match=r"links\.csv: .*AccessDenied"):
        publish(folder, new)
    assert contents(folder) == before
    assert not staged_uploads(folder.parent.address)
    publish(folder, new | {"links.csv": LARGE})
    after = contents(folder)
    assert (after["links.csv"], after["golden-edited.csv"]) == (LARGE, b"edited")


def test_what_a_killed_run_has_staged_is_removed_by_the_next(s3):
    bucket = new_bucket("killed")
    for name in ("links.csv", "links.csv.theirs"):
        ask(f"{bucket.removeprefix('s3://')}/out/{name}?uploads", "POST")
    publish(Location.of(f"{bucket}/out"), {"links.csv": b"new"})
    assert staged_uploads(bucket) == 1


def test_a_bucket_in_another_region(s3):
    out = Location.of(f"{new_bucket('far')}/out")
    publish(out, {"links.csv": b"far"})
    assert contents(out)["links.csv"] == b"far"


def test_a_read_fetches_only_its_range(folder):
    (folder / "file").write(LARGE)
    before = traffic()
    (folder / "file").head(99)
    with (folder / "file").open_seekable() as file:
        file.seek(100_000)
        file.read(5000)
    assert traffic() - before == 99 + 5000
