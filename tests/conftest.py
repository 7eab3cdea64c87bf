import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT
from hypothesis import HealthCheck, settings
from people import people, write_csv

from pipeline.engines.local import LocalEngine
from pipeline.files.place import Place
from pipeline.flow.work import Work
from pipeline.registry import Entry, installed

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table():
    """people.csv, with truth.csv beside it."""
    rows, entities = people(300)
    write_csv("truth.csv", zip((row[0] for row in rows), entities, strict=True), ["id", "entity"])
    return write_csv(Path("people.csv"), rows)


@pytest.fixture
def work(tmp_path):
    return Work(LocalEngine(2**30), Place.of(tmp_path / "work"), fixed_parts=3)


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
