"""What is particular to Spark or to Hadoop: sessions, secrets, and things that are down."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from helpers import (
    CLASSIC,
    CLASSIC_FLAGS,
    fails,
    free_port,
    links,
    luigi,
    snapshot,
    succeeds,
    summary,
    write_package,
)

from pipeline import Mistake, wash
from pipeline.planning.secrets import resolved

LOCAL_CLUSTER = "local-cluster[2,1,1024]"
ASSASSIN = """
import os, psutil
from dwm_comparators.classic import Matrix
from pipeline.api import hookimpl

class Assassin(Matrix):
    name = "assassin"

    def scores(self, pairs):
        try:
            os.close(os.open({marker!r}, os.O_CREAT | os.O_EXCL))
        except FileExistsError:
            return super().scores(pairs)
        executor = next(p for p in psutil.Process().parents() if p.name() == "java")
        assert "CoarseGrainedExecutorBackend" in " ".join(executor.cmdline())
        executor.kill()
        os._exit(1)

@hookimpl
def dwm_plugins():
    return [Assassin]
"""
THEIR_JOB = """
import pipeline
from pyspark.sql import SparkSession

session = SparkSession.builder.getOrCreate() if {own_session} else None
pipeline.link("people.csv", out="out", backend="spark", method="classic", threshold=0.77)
assert SparkSession.builder.getOrCreate().conf.get("spark.mine") == "kept"
assert session is None or session.range(3).count() == 3
"""


@pytest.mark.spark
def test_a_killed_executor_changes_nothing(table, tmp_path):
    env = write_package("site", "assassin", ASSASSIN.format(marker=str(tmp_path / "struck")))
    settings = {"backend": "spark", "spark": {"master": LOCAL_CLUSTER}, "parts": 3}
    flags = [*CLASSIC_FLAGS, "--comparator", "assassin", "--settings", json.dumps(settings)]
    succeeds("Link", "--data", table, "--out", "out", *flags, env=env)
    assert Path("struck").exists()
    wash(table, out="local", **CLASSIC)
    assert links() == links("local")


@pytest.mark.spark
@pytest.mark.parametrize("own_session", [False, True])
def test_spark_submit_and_the_callers_session_are_honoured(table, own_session):
    Path("job.py").write_text(THEIR_JOB.format(own_session=own_session))
    command = [Path(sys.executable).with_name("spark-submit"), "--master", "local[2]"]
    command += ["--conf", "spark.mine=kept", "--conf", "spark.ui.enabled=false", "job.py"]
    env = {**os.environ, "PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    run = subprocess.run(command, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-3000:]
    assert all(phase["engine"].endswith("local[2]") for phase in summary()["phases"])
    wash(table, out="local", **CLASSIC)
    assert links() == links("local")


@pytest.mark.spark
def test_no_java_or_no_master_is_said_at_once(table):
    command = ["Wash", "--data", table, "--backend", "spark"]
    assert "needs Java" in fails(*command, env={"JAVA_HOME": "/nowhere"})
    master = f"spark://127.0.0.1:{free_port()}"
    assert f"{master} does not answer" in fails(
        *command, "--settings", f"spark: {{master: '{master}'}}"
    )
    assert not Path("people-washed").exists()


@pytest.mark.spark
def test_a_value_that_spark_refuses_is_not_repeated(table):
    Path("c.yaml").write_text("backend: spark\nspark: {conf: {spark.executor.memory: hunter-two}}")
    message = fails("Wash", "--data", table, "--config", "c.yaml")
    assert "Spark did not start" in message
    assert "hunter-two" not in message


@pytest.mark.mrjob
@pytest.mark.usefixtures("no_hadoop")
def test_the_local_runner_is_announced_and_a_wrong_python_is_named(table):
    flags = ["--backend", "hadoop", "--settings", "hadoop: {python: /bin/false}"]
    run = luigi("Wash", "--data", table, *flags)
    assert run.returncode != 0
    assert "Running on mrjob's local runner" in run.stderr
    assert "has this package in /bin/false" in run.stderr


@pytest.mark.hadoop
def test_a_resource_manager_that_is_down(table):
    conf = {
        "yarn.resourcemanager.address": f"127.0.0.1:{free_port()}",
        "yarn.resourcemanager.connect.max-wait.ms": 1000,
        "ipc.client.connect.max.retries": 1,
    }
    settings = json.dumps({"backend": "hadoop", "hadoop": {"conf": conf}})
    assert "Connection refused" in fails("Wash", "--data", table, "--settings", settings)


SECRETS = {
    "spark": {"conf": {"spark.hadoop.fs.s3a.secret.key": "hunter-one", "spark.x.password": 424242}},
    "hadoop": {
        "conf": {"mapreduce.map.memory.mb": 2048},
        "env": {"INNOCENT": "hunter-two", "B": "${B}"},
    },
}


@pytest.mark.parametrize("backend", ["local", pytest.param("spark", marks=pytest.mark.spark)])
def test_secrets_reach_no_result_or_log(table, backend, monkeypatch):
    Path("c.yaml").write_text(yaml.safe_dump(SECRETS))
    monkeypatch.setenv("B", "hunter-three")
    flags = [*CLASSIC_FLAGS, "--config", "c.yaml", "--backend", backend, "--log-level", "DEBUG"]
    run = succeeds("Link", "--data", table, "--out", "out", *flags)
    for content in [(run.stdout + run.stderr).encode(), *filter(None, snapshot("out").values())]:
        assert b"hunter" not in content
    written = yaml.safe_load(Path("out/settings.yaml").read_text())
    assert "424242" not in str(written)
    assert written["hadoop"]["conf"] == {"mapreduce.map.memory.mb": "2048"}
    assert resolved("hadoop", "env", written["hadoop"]["env"]) == {
        "INNOCENT": "hunter-two",
        "B": "hunter-three",
    }


@pytest.mark.parametrize(
    "settings",
    [
        {"spark": {"conf": {"spark.my.password": "hunter"}}},
        {"spark": {"spark.my.password": "hunter"}},
        {"spark": {"conf": ["spark.my.password=hunter"]}},
        {"spark": {"master": "spark://me:hunter@127.0.0.1:7077"}},
        {"out": "s3://me:hunter@bucket/out"},
    ],
)
def test_a_misplaced_secret_is_refused_and_not_repeated(table, settings):
    with pytest.raises(Mistake) as refusal:
        wash(table, **settings)
    assert "hunter" not in str(refusal.value)
