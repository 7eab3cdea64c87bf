"""Living with luigid, a user's luigi.cfg, other pipelines and a real terminal."""

import json
import os
import pty
import subprocess
import sys
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from helpers import LUIGI, free_port, links, serving, succeeds, summary

THEIR_PIPELINE = """
import luigi, pipeline
from luigi.configuration import get_config

class Link(luigi.Task):
    def requires(self):
        return pipeline.Wash(data="people.csv", out="out")

    def output(self):
        return luigi.LocalTarget("count.txt")

    def run(self):
        assert not get_config().has_option("retcode", "task_failed")
        with self.input().open() as links, self.output().open("w") as count:
            count.write(str(len(links.readlines())))
"""


@pytest.fixture
def luigid():
    """Its port, and a function that calls its API."""
    port = free_port()

    def call(method, **arguments):
        query = urllib.parse.urlencode({"data": json.dumps(arguments)})
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/{method}?{query}") as reply:
            return json.load(reply)["response"]

    command = [
        LUIGI[0] + "d",
        "--address",
        "127.0.0.1",
        "--port",
        str(port),
        "--state-path",
        "state",
    ]
    with serving(command, port):
        yield port, call


def test_luigid_shows_the_graph_and_the_progress(table, luigid):
    port, call = luigid
    succeeds("Wash", "--data", table, "--scheduler-host", "127.0.0.1", "--scheduler-port", port)
    graph = call("graph")
    ids = {task["name"]: task_id for task_id, task in graph.items()}
    assert {task["status"] for task in graph.values()} == {"DONE"}
    assert ids["dwm.Block"] in graph[ids["dwm.Compare"]]["deps"]
    assert ids["dwm.Survey"] in graph[ids["Wash"]]["deps"]
    assert (
        call("get_task_status_message", task_id=ids["dwm.Read"])["statusMessage"] == "300 records"
    )
    assert (
        call("get_task_progress_percentage", task_id=ids["dwm.Block"])["progressPercentage"] == 100
    )


def test_a_users_luigi_cfg_wins(table, luigid):
    port, call = luigid
    core = f"[core]\nscheduler_host=127.0.0.1\nscheduler_port={port}\nlog_level=INFO\n"
    Path("luigi.cfg").write_text(f"{core}[Wash]\nthreshold=0.9\n")
    run = succeeds("Wash", "--data", table, "--out", "out")
    assert "Luigi Execution Summary" in run.stderr
    assert summary()["rounds"][0]["threshold"] == 0.9
    assert call("graph")


def test_wash_as_a_requirement_changes_nothing_in_the_other_pipeline(table):
    Path("theirs.py").write_text(THEIR_PIPELINE)
    subprocess.run(
        [sys.executable, "-m", "luigi", "--module", "theirs", "Link", "--local-scheduler"],
        check=True,
    )
    assert Path("count.txt").read_text() == "301"


def test_a_terminal_gets_a_progress_bar(table):
    ours, theirs = pty.openpty()
    command = [*LUIGI, "--module", "pipeline", "Wash", "--data", table, "--out", "out"]
    shown = b""
    with subprocess.Popen(
        command, stderr=theirs, stdout=theirs, env={**os.environ, "TERM": "xterm"}
    ):
        os.close(theirs)
        while b"Results" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert "━" in shown.decode()
    assert len(links()) == 300
