"""A cluster's driver starts few jobs, and leaves the data to the workers."""

import os
import subprocess
import sys
from collections import Counter
from itertools import islice
from pathlib import Path

import polars as pl
import pytest
from customers import customers, save
from helpers import links, redone, tables
from imitated_cluster import ImitatedCluster, imitate_a_cluster

from pipeline import Mistake, WashError, link, wash
from pipeline.flow import dispatch
from pipeline.flow.flow import Flow
from pipeline.storage import location
from pipeline.storage.location import Location

ON_A_CLUSTER = {"backend": "hadoop", "out": "out"}


@pytest.fixture
def jobs(monkeypatch):
    monkeypatch.setattr(dispatch, "_out_of_reach", set())
    return imitate_a_cluster(monkeypatch)


@pytest.fixture
def flow(jobs):
    return Flow(ImitatedCluster(jobs=jobs), Location.of("work"), fixed_parts=3)


@pytest.fixture
def opened_by_the_driver(monkeypatch):
    """The files whose rows the driver reads. It may look at the first bytes of any."""
    files = []

    def watch(name):
        method = getattr(Location, name)

        def watched(file):
            if not ImitatedCluster.is_on_a_worker():
                files.append(file)
            return method(file)

        monkeypatch.setattr(Location, name, watched)

    for name in ("open", "mapped"):
        watch(name)
    monkeypatch.setattr(location, "known_digests", {})
    return files


def numbers(flow, size):
    return flow.load(pl.DataFrame({"n": range(size)}).iter_slices(4)).numbered("row")


def test_a_wash_takes_few_jobs_and_the_driver_reads_no_whole_data_set(
    jobs, opened_by_the_driver, monkeypatch
):
    monkeypatch.setattr("pipeline.flow.flow.BYTES_IN_A_PART", 2**14)
    monkeypatch.setattr("dwm_comparators.calibrated.plugin.Calibrated.few_pairs", 0)
    save(Path("t.csv"), islice(customers(), 600))
    wash("t.csv", **ON_A_CLUSTER)
    # A MapReduce job has two levels, and each further level needs another job.
    assert sum(max(1, len(levels) - 1) for levels in jobs) <= 40
    assert max(map(max, jobs)) > 2
    # What the driver collects is removed with its phase, so any file that is left is a data set.
    kept = Counter(file.parent.parent.name for file in opened_by_the_driver if file.exists())
    assert {name.partition("-")[0] for name in kept} == {"estimate", "review"}  # the questions
    wash("t.csv", out="local")
    assert tables("out") == tables("local")


def test_no_driver_hashes_the_input_or_the_results(table, jobs, monkeypatch):
    hashed, remember = [], Location.remember_digest

    def digest(file, whole=Location.digest):
        if not ImitatedCluster.is_on_a_worker() and not file.known_digest:
            hashed.append(file.name)
        return whole(file)

    monkeypatch.setattr(Location, "digest", digest)
    # The imitated worker is in this process, but must not share what it knows with the driver.
    monkeypatch.setattr(
        Location,
        "remember_digest",
        lambda *given: ImitatedCluster.is_on_a_worker() or remember(*given),
    )
    link(table, **ON_A_CLUSTER)
    assert set(hashed) == {"settings.yaml", "summary.json"}

    monkeypatch.setattr(location, "known_digests", {})  # as in a new process
    hashed.clear(), jobs.clear()
    link(table, **ON_A_CLUSTER)
    assert (hashed, jobs) == ([], [])
    table.write_text(table.read_text().replace("a", "e", 1))
    link(table, **ON_A_CLUSTER)
    assert "Read" in redone()


def test_a_worker_with_another_file_at_the_same_path_leaves_it_to_the_driver(
    table, jobs, opened_by_the_driver, monkeypatch
):
    own = Location.stamp.fget

    def stamp(file):
        is_other = ImitatedCluster.is_on_a_worker() and file.name == table.name
        return "an older copy" if is_other else own(file)

    monkeypatch.setattr(Location, "stamp", property(stamp))
    link(table, parts=3, **ON_A_CLUSTER)
    assert Location.of(table) in opened_by_the_driver
    link(table, out="local")
    assert links() == links("local")


def test_a_second_month_with_verdicts_rules_and_clean_sources_gives_the_local_tables(jobs):
    rows = list(islice(customers(), 160))
    for name, month in (("january", rows[:140]), ("february", rows[10:])):
        save(Path("a.csv"), month[::2], "a"), save(Path("b.csv"), month[1::2], "b")
        given = {"clean_sources": True, "rows_per_file": 1000, "truth": "a-truth.csv"}
        if name == "february":
            first, *_, last = pl.read_csv("a.csv")["id"]
            Path("v.csv").write_text(f"left,right,verdict\na:{first},a:{last},same\n")
            given |= {"verdicts": "v.csv", "constraints": {"never_if_different": ["born"]}}
        wash(["a.csv", "b.csv"], out="local", **given)
        wash(["a.csv", "b.csv"], parts=2, **given, **ON_A_CLUSTER)
        assert tables("out") == tables("local")


def test_a_mistake_that_a_worker_finds_leaves_no_folder(jobs):
    Path("t.csv").write_text("id,name\n1,Ann\n2,Bob,Lee\n")
    with pytest.raises(Mistake, match="line 3, has 3 cells"):
        link("t.csv", **ON_A_CLUSTER)
    assert jobs
    assert not Path("out").exists()


def test_functions_that_are_called_together_share_their_jobs(flow, jobs):
    rows, n = numbers(flow, 10), pl.col("n")

    def in_two_jobs():
        return flow.total(flow.save(rows.map(lambda part: part.filter(n > 4))), n=n)

    def nested():
        return flow.together(lambda: flow.find(rows, pl.Series([7]))["n"].item(), lambda: "none")

    found = flow.together(in_two_jobs, nested, lambda: flow.total(rows, n=n))
    assert found == [{"n": 35}, [7, "none"], {"n": 45}]
    assert len(jobs) == 2


def test_a_shared_job_that_fails_fails_all_who_wait_for_it(flow):
    rows = numbers(flow, 10)
    with pytest.raises(WashError, match="ZeroDivisionError"):
        flow.together(lambda: flow.save(rows), lambda: flow.save(rows.map(lambda part: 1 / 0)))
    assert flow.total(rows, n=pl.col("n")) == {"n": 45}


SHARER = """
import sys
from pipeline.flow.copies import mapped_copy, share_copies_on_this_node

share_copies_on_this_node()
copy = mapped_copy(lambda file: file.write(sys.argv[2].encode()), sys.argv[1])
print(copy[:].decode(), flush=True)
sys.stdin.read()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has /proc.")
def test_a_nodes_workers_share_a_copy_until_the_last_of_them_ends():
    def worker(content):
        command = [sys.executable, "-c", SHARER, os.fspath(Path.cwd()), content]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    with worker("first") as one:
        assert one.stdout.readline() == "first\n"
        with worker("second") as other:
            assert other.stdout.readline() == "first\n"
            other.kill(), one.kill(), one.wait()
    with worker("third") as later:
        assert later.stdout.readline() == "third\n"
