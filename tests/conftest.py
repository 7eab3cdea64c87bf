import gc
import importlib.util
import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import one_thread  # noqa: F401

# isort: split
import pytest
from hadoop_cluster import SHORT_LIVED
from helpers import ROOT
from hypothesis import HealthCheck, settings
from people import people, write_csv
from postgresql_server import postgresql, programs
from s3_server import mock_s3

from pipeline.engines.local import LocalEngine
from pipeline.protocols.work import Work
from pipeline.registry import Entry, installed
from pipeline.storage.location import Location

OFFLINE = ["quic", "gpu", "background-networking", "component-update", "sync"]

LocalEngine.cores = 2  # Our own threads are still tested, though Polars has only one.
gc.set_threshold(100_000)  # Scanning all the imported modules and collected tests is slow.
os.environ["SPARK_SUBMIT_OPTS"] = os.environ["SPARK_LAUNCHER_OPTS"] = SHORT_LIVED
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail where a test would be skipped")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `--dist=loadgroup`, only one process then starts the Spark cluster that these share."""
    for item in items:
        is_shared = item.path.name in ("test_engines.py", "test_spark_frames.py")
        if is_shared and item.get_closest_marker("spark"):
            item.add_marker(pytest.mark.xdist_group("spark"))


def pytest_runtest_setup(item):
    has = importlib.util.find_spec
    lacks = {
        "spark": (not has("pyspark") and "the spark extra")
        or (not shutil.which("java") and "Java"),
        "mrjob": not has("mrjob") and "the hadoop extra",
        "chromium": not shutil.which("chromium") and "Chromium",
        "libreoffice": not shutil.which("soffice") and "LibreOffice",
        "postgresql": not programs() and "PostgreSQL's initdb and pg_ctl",
        "hadoop": "DWM_TEST_HDFS" not in os.environ and "Java and tests/hadoop_cluster.py",
    }
    for marker in item.iter_markers():
        if lack := lacks.get(marker.name):
            (pytest.fail if item.config.getoption("--no-skips") else pytest.skip)(f"needs {lack}")


@pytest.fixture
def no_hadoop(monkeypatch):
    """Hide the test cluster, so that `--backend hadoop` uses mrjob's local runner."""
    monkeypatch.delenv("HADOOP_HOME", raising=False)
    folders = os.environ["PATH"].split(os.pathsep)
    kept = [folder for folder in folders if not Path(folder, "hadoop").exists()]
    monkeypatch.setenv("PATH", os.pathsep.join(kept))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    flags = ["--no-first-run", *(f"--disable-{feature}" for feature in OFFLINE)]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table():
    """people.csv, with truth.csv beside it."""
    rows, entities = people(300)
    write_csv("truth.csv", zip((row[0] for row in rows), entities, strict=True), ["id", "entity"])
    return write_csv(Path("people.csv"), rows)


@pytest.fixture(scope="module")
def s3():
    """The address of a bucket on moto's server."""
    with mock_s3() as bucket:
        yield bucket


@pytest.fixture(params=["s3", pytest.param("hdfs", marks=pytest.mark.hadoop)])
def remote(request):
    """An empty folder on S3 or HDFS."""
    root = request.getfixturevalue("s3") if request.param == "s3" else os.environ["DWM_TEST_HDFS"]
    folder = Location.of(f"{root}/{secrets.token_hex(4)} é")
    folder.create()
    return folder


@pytest.fixture(scope="session")
def postgresql_address():
    with postgresql() as started:
        yield started


@pytest.fixture
def database(request, monkeypatch):
    """A database with the table `customers`."""
    from databases import CUSTOMERS, Client  # The drivers are slow to import.

    kind = getattr(request, "param", "postgresql")
    client = Client(kind, f"crm.{kind}")
    if kind == "postgresql":
        client.address, password = request.getfixturevalue("postgresql_address")
        monkeypatch.setenv("PGPASSWORD", password)
        client.run("DROP SCHEMA IF EXISTS public, sales CASCADE", "CREATE SCHEMA public")
    client.load(CUSTOMERS)
    return client


@pytest.fixture
def work(tmp_path):
    return Work(LocalEngine(2**30), Location.of(tmp_path / "work"), fixed_parts=3)


@pytest.fixture
def register(monkeypatch):
    """Make plugin classes available to `wash`."""

    def add(*plugins):
        entries = [Entry(plugin, "tests", "1.0") for plugin in plugins]
        monkeypatch.setattr(installed(), "entries", [*installed().entries, *entries])

    return add


@pytest.fixture(scope="session")
def example_package(tmp_path_factory):
    """The environment in which the example package, installed by pip, is found."""
    folder = tmp_path_factory.mktemp("example")
    source = shutil.copytree(ROOT / "examples/plugin", folder / "source")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", folder / "site", source], check=True)
    return {"PYTHONPATH": str(folder / "site")}
