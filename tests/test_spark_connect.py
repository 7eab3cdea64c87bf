"""A real Spark Connect server, whose workers have none of our settings."""

import importlib.util
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml
from helpers import free_port, links, serving, snapshot, succeeds, summary, tables

from pipeline import WashError, link, wash

pytestmark = pytest.mark.spark
TOKEN = "hunter-two"
THEIR_JOB = """
import sys
from pyspark.sql import SparkSession
from pipeline.engines.spark_session import cores, session_for
from pipeline.python.spark_jobs import findings
from pipeline.settings import SparkSettings

def threads(batches):
    import polars
    yield polars.thread_pool_size()

spark = SparkSession.builder.remote(sys.argv[1]).getOrCreate()
one_task = spark.range(1, numPartitions=1)
print(session_for(SparkSettings()) is spark, cores(spark), findings(one_task, threads))
"""


def with_token(server):
    """Spark 3.5 sends a token only over TLS, so there another header stands in for it."""
    return f"{server}/;{'x-api-key' if is_spark_3() else 'token'}={TOKEN}"


def is_spark_3():
    return version("pyspark").startswith("3.")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The server's address, without its token. A token needs TLS, except on `localhost`."""
    if not importlib.util.find_spec("grpc"):
        pytest.skip("needs the spark-connect extra")
    port = free_port()
    conf = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.connect.authenticate.token": TOKEN,
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
    }
    command = ["env", "-C", tmp_path_factory.mktemp("server"), "SPARK_LOCAL_IP=127.0.0.1"]
    command += [f"PYSPARK_PYTHON={sys.executable}", Path(sys.executable).with_name("spark-submit")]
    command += ["--master", "local[2]", *(f"--conf={key}={value}" for key, value in conf.items())]
    command += [
        "--class",
        "org.apache.spark.sql.connect.service.SparkConnectServer",
        "spark-internal",
    ]
    with serving(command, port):
        yield f"sc://localhost:{port}"
        from pipeline.engines.spark_connect import _sessions

        for session in _sessions.values():  # or else they would call it again on exit
            session.stop()


@pytest.fixture
def spark(server):
    from pyspark.sql.connect.session import SparkSession

    session = SparkSession.builder.remote(with_token(server)).create()
    yield session
    session.stop()


def test_a_frame_brings_its_session_and_the_back_end(spark, table):
    frame = spark.read.csv(table.resolve().as_uri(), header=True)
    result = wash(frame, parts=2)
    wash({"data": table}, out="local")  # The workbook holds the name of the source.
    assert tables("data-washed") == tables("local")
    assert result.links.sparkSession is spark
    found = [(row.id, row.cluster) for row in result.links.collect()]
    assert found == [(row["id"], row["cluster"]) for row in links("local")]
    engines = {phase["engine"] for phase in summary("data-washed")["phases"]}
    assert engines == {f"Spark {spark.version} at sc://localhost"}


def test_the_open_session_is_found_and_its_workers_get_one_thread(server):
    Path("job.py").write_text(THEIR_JOB)  # Other tests leave a classic session in this process.
    command = [sys.executable, "job.py", with_token(server)]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.stdout == "True 2 [1]\n", run.stderr


@pytest.mark.parametrize("given_in", ["config", "environment"])
def test_a_token_reaches_no_result_or_log(server, table, given_in):
    url = with_token(server)
    Path("c.yaml").write_text(yaml.safe_dump({"spark": {"master": url}}))
    flags, env = (
        (["--config", "c.yaml"], {}) if given_in == "config" else ([], {"SPARK_REMOTE": url})
    )
    flags += ["--backend", "spark", "--out", "out", "--log-level", "DEBUG"]
    run = succeeds("Profile", "--data", table, *flags, env=env)
    assert "at sc://localhost." in run.stderr
    for content in [(run.stdout + run.stderr).encode(), *filter(None, snapshot("out").values())]:
        assert b"hunter" not in content


def test_a_server_that_cannot_be_used_is_named_at_once(server, table, monkeypatch):
    down = f"sc://localhost:{free_port()}"
    causes = {
        f"{down}/;token=${{TOKEN}}": f"{down} does not answer .*refused",
        f"{server}/;use_ssl=true;token=${{TOKEN}}": f"{server} does not answer",
        f"{server}/path;token=${{TOKEN}}": "is not valid",
        f"{server}/;token=${{UNSET}}": "needs the variable UNSET",
        f"{server}/;token=hunter": "looks secret",
    }
    if not is_spark_3():  # whose server checks no token
        causes[f"{server}/;token=${{TOKEN}}"] = "Spark did not start: .*token"
    monkeypatch.setenv("TOKEN", "hunter-wrong")
    for master, cause in causes.items():
        with pytest.raises(WashError, match=cause) as failure:
            link(table, backend="spark", spark={"master": master})
        assert "hunter" not in str(failure.value)
