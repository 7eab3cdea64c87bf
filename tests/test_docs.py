"""The manual's examples run, its links lead somewhere, and it leaves nothing out."""

import re
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from helpers import ROOT, examples

import pipeline
from pipeline.registry import installed
from pipeline.settings import SINGLE_KINDS, HadoopSettings, RunSettings, SparkSettings
from pipeline.tasks.request import Request
from pipeline.testing import check_reader, check_writer

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
MANUAL = "".join(page.read_text() for page in PAGES)
# These install something, start a server or need a cluster. CI and other tests do each of those.
NOT_HERE = re.compile(r"pip install|luigid |pyspark|^# my_plugins|from my_plugins")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{one}.md" for one in ("settings", "python", "query", "methods", "plugins")),
        *(f"docs/{one}.md" for one in ("adding", "lookup")),
    ],
)
def test_examples_run(page):
    Path("examples").symlink_to(ROOT / "examples")
    runnable = [example for example in examples(page) if not NOT_HERE.search(example.args[1])]
    assert all(example() for example in runnable)
    assert runnable


def test_the_first_plugin_passes_its_test(monkeypatch, register):
    *plugins, test = (one.args[1] for one in examples("docs/plugins.md") if one.args[0] == "python")
    Path("my_plugins.py").write_text("".join(plugins))
    monkeypatch.syspath_prepend(".")
    exec(test, names := {})
    names["test_overlap_conforms"]()
    names["check_plugin"](sys.modules["my_plugins"].Berth)
    reader, rows = sys.modules["my_plugins"].ArrowStream, pa.table({"id": [1, None]})
    with pa.ipc.new_stream("rows.arrows", rows.schema) as file:
        file.write(rows)
    check_reader(reader, "rows.arrows")
    check_writer(writer := sys.modules["my_plugins"].ArrowStreamWriter)
    register(writer)
    result = pipeline.link(ROOT / "examples/customers.csv", out="out", format="arrows")
    assert Path("out/links.arrows").exists()
    assert result.links.height == result.summary["records"]


def test_every_task_setting_and_plugin_is_documented():
    tasks = [
        name for name in pipeline.__all__ if isinstance(getattr(pipeline, name), type(Request))
    ]
    flags = {name for task in tasks for name, _ in getattr(pipeline, task).get_params()}
    plugins = [entry.plugin for entry in installed().entries]
    models = [
        RunSettings,
        SparkSettings,
        HadoopSettings,
        *(one.settings_class() for one in plugins),
    ]
    names = {*tasks, *flags, *SINGLE_KINDS, *(plugin.name for plugin in plugins)}
    names |= {name for model in models for name in model.model_fields}
    quoted = set(re.findall(r"`(?:--)?([\w-]+)[`: ]", MANUAL))
    assert {name for name in names if not {name, name.replace("_", "-")} & quoted} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists()
        headings = re.findall(r"(?m)^#+ (.+)", target.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
