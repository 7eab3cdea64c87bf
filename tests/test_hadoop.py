"""Hadoop as it is installed: its limits on memory, its users and its elections."""

import mmap
import os
import secrets
import shutil
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from helpers import ROOT, free_port

from pipeline import Mistake, WashError
from pipeline.engines import engine_for
from pipeline.planning.plan import make_plan
from pipeline.protocols.work import Work
from pipeline.storage.location import Location

pytestmark = pytest.mark.hadoop


def one_task(function=lambda part: part, out=None, **hadoop):
    """Run a job of one task, and return the value that it gives."""
    out = out or f"{os.environ['DWM_TEST_HDFS']}/tmp/{secrets.token_hex(4)}"
    data = str(ROOT / "examples/customers.csv")
    plan = make_plan({"backend": "hadoop", "hadoop": hadoop, "data": data, "out": out})
    work = Work(engine_for(plan), plan.out, fixed_parts=1)
    saved = work.save(work.load([pl.DataFrame({"n": [1]})]).map(function))
    return pl.concat(saved.tables()).item()


def script(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)
    return Path(name).resolve()


def reserving(megabytes):
    def reserve(part):
        with mmap.mmap(-1, megabytes * 2**20):
            time.sleep(7)  # YARN looks every 3 seconds, and spares a process the first time
        return pl.DataFrame({"container": [int(os.environ["mapreduce_map_memory_mb"])]})  # noqa: SIM112

    return reserve


def test_a_job_that_outgrows_its_container_gets_a_larger_one():
    assert one_task(reserving(3500)) == 4096


@pytest.mark.by_hand
def test_a_container_that_the_user_chose_stays_as_it_is():
    with pytest.raises(WashError, match=r"beyond.*memory limit.*\nRaise mapreduce.map.memory.mb"):
        one_task(reserving(3500), conf={"mapreduce.map.memory.mb": 2048})


@pytest.mark.by_hand
def test_containers_grow_only_while_they_fit_on_a_node():
    with pytest.raises(WashError, match=r"of 6 GB physical.*\nRaise mapreduce.map.memory.mb"):
        one_task(reserving(17_000))


@pytest.mark.by_hand
def test_a_container_that_yarn_refuses():
    with pytest.raises(WashError, match=r"refuses containers of 9000 MB.\n.*maximum-allocation"):
        one_task(conf={"mapreduce.map.memory.mb": 9000})


def test_a_task_that_is_shut_out_of_a_shared_mount():
    # The driver is root and enters any folder. Without that right, the task is like another user.
    Path("out").mkdir(mode=0)
    plain = "setpriv --bounding-set=-dac_override,-dac_read_search"
    python = script("python", f'exec {plain} {sys.executable} "$@"')
    with pytest.raises(Mistake, match=r"as another user.*\nGive --out an hdfs://"):
        one_task(out="out", python=str(python))


def test_a_job_outlasts_failovers_and_calls_hadoop_once_and_clears_its_tmp_dir(monkeypatch):
    hadoop = script("bin/hadoop", f'echo $1 >>{Path.cwd()}/calls\n{shutil.which("hadoop")} "$@"')
    monkeypatch.setenv("PATH", f"{hadoop.parent}:{os.environ['PATH']}")
    conf = {"yarn.resourcemanager.ha.enabled": True, "yarn.resourcemanager.ha.rm-ids": "a,b,c"}
    for name in "abc":
        conf[f"yarn.resourcemanager.hostname.{name}"] = "localhost"
        conf[f"yarn.resourcemanager.webapp.address.{name}"] = "localhost:8088"
    for name in "ab":
        conf[f"yarn.resourcemanager.address.{name}"] = f"127.0.0.1:{free_port()}"
    tmp_dir = Location.of(f"{os.environ['DWM_TEST_HDFS']}/tmp/{secrets.token_hex(4)}")
    assert one_task(conf=conf, tmp_dir=tmp_dir.address) == 1
    assert Path("calls").read_text() == "jar\n"
    assert tmp_dir.exists()
    assert tmp_dir.names() == set()


def test_a_tmp_dir_that_cannot_be_made():
    file = Location.of(f"{os.environ['DWM_TEST_HDFS']}/tmp/{secrets.token_hex(4)}")
    file.write(b"")
    with pytest.raises(WashError, match=r"is not a directory.*\nSet hadoop: tmp_dir"):
        one_task(tmp_dir=file.address)
