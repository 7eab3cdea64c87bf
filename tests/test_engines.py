"""One conformance suite for all the engines, and one answer from each."""

import json
import os
import secrets
from itertools import islice
from pathlib import Path

import luigi
import polars as pl
import pytest
from customers import customers, record_id, save
from helpers import (
    EXAMPLE_PLUGINS,
    ROOT,
    fails,
    killed_at,
    links,
    read_text,
    redone,
    succeeds,
    summary,
    tables,
    write_package,
)
from people import HEADER, people, write_csv

from pipeline import Join, WashError, link, match, query, wash
from pipeline.engines import engine_for
from pipeline.engines.local import LocalEngine
from pipeline.flow.flow import Flow
from pipeline.flow.sink import Sink
from pipeline.planning.plan import make_plan
from pipeline.protocols.work import Work
from pipeline.storage.location import Location

ON_SPARK = {"backend": "spark", "spark": {"master": "local-cluster[2,1,1024]"}}
SETTINGS = {
    "local": {},
    "spilling": {"memory": "1MB"},
    "spark": ON_SPARK,
    "mrjob": {"backend": "hadoop"},
    "hadoop": {"backend": "hadoop"},
}


def on(*names, by_hand=None):
    """Run the test on each of these engines, marked with what it needs."""
    marks = {
        name: [] if name in ("local", "spilling") else [getattr(pytest.mark, name)]
        for name in names
    }
    marks.get(by_hand, []).append(pytest.mark.by_hand)
    return pytest.mark.parametrize(
        "engine", [pytest.param(name, marks=marks[name]) for name in names], indirect=True
    )


@pytest.fixture
def engine(request):
    """Settings that choose the engine, with an `out` that all of its workers can reach."""
    if request.param == "mrjob":
        request.getfixturevalue("no_hadoop")
    shared = (
        f"{os.environ['DWM_TEST_HDFS']}/{secrets.token_hex(4)}/"
        if request.param == "hadoop"
        else ""
    )
    return {**SETTINGS[request.param], "out": f"{shared}wäshed 'out' #1"}


@pytest.fixture
def work(engine):
    plan = make_plan({**engine, "data": str(ROOT / "examples/customers.csv")})
    return Work(engine_for(plan), plan.out, fixed_parts=3)


def numbers(work, *sizes):
    return work.load(pl.DataFrame({"n": range(size)}, {"n": pl.Int64}) for size in sizes)


@on(*SETTINGS)
def test_a_map_keeps_parts_and_types_and_can_look_keys_up(work):
    colours = pl.Enum(["red", "green"])
    names = pl.DataFrame({"name": ["é\t", "", None], "colour": ["red", "green", "red"]})
    names = work.load(names.cast({"colour": colours}).iter_slices(2)).numbered("n")
    found = numbers(work, 4, 0, 1).map(
        lambda part: part.with_columns(names.get("name", part["n"]), names.get("colour", part["n"]))
    )
    first, empty, last = work.save(found).tables()
    assert first.rows() == [(0, "é\t", "red"), (1, "", "green"), (2, None, "red"), (3, None, None)]
    assert (empty.height, last.height) == (0, 1)
    assert empty.schema == first.schema == {"n": pl.Int64, "name": pl.String, "colour": colours}


@on(*SETTINGS)
def test_groups_bring_keys_together_across_sides_and_in_order(work):
    size = 700_000  # more than one piece of a shuffle, and more than the small budget
    many, few = numbers(work, 0, size), numbers(work, 2, 3)
    counts = work.group(lambda part: part.group_by("n").len(), few.by("n"))

    def meet(rows, counts):
        assert counts.columns == ["n", "len"]  # even where it is empty
        return rows.join(counts, on="n", how="left", maintain_order="left")

    sides = many.by_range("n", 2 * size), counts.by_range("n", 2 * size)
    saved = work.save(work.group(meet, *sides, parts=2))
    table = pl.concat(saved.tables())
    assert saved.sizes == (size, 0)
    assert table["n"].equals(pl.int_range(size, eager=True))
    assert table["len"].head(4).to_list() == [2, 2, 1, None]


@on("spark", "mrjob", "hadoop")
def test_a_workers_own_error_comes_back(work):
    with pytest.raises(WashError, match=r"^A worker failed: ZeroDivisionError: division by zero$"):
        work.save(numbers(work, 1).map(lambda part: 1 / 0))


@on("spark", "hadoop")
def test_a_retried_task_adds_no_row_twice(work, tmp_path):
    def fail_once(part):
        if not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            raise OSError("a passing fault")
        return part

    saved = work.save(work.group(fail_once, numbers(work, 5, 5).by("n"), parts=2))
    assert sorted(pl.concat(saved.tables())["n"]) == sorted([*range(5)] * 2)
    assert (tmp_path / "failed").exists()


@on("local")
def test_a_task_may_start_a_job_of_its_own(work):
    inner = numbers(work, 1, 2, 3).map(pl.DataFrame.clone)
    assert work.collect(numbers(work, 1, 1, 1).map(lambda _: work.collect(inner))).height == 18


def test_a_speculative_attempt_adds_no_row_and_replaces_none(tmp_path):
    sink = Sink.within(Location.of(tmp_path))
    sink.write(0, pl.DataFrame({"n": [1, 2]}))
    sink.write(0, pl.DataFrame({"n": [1, 2]}))
    stored = sink.stored(1)
    sink.write(0, pl.DataFrame({"n": [2, 1]}))
    assert pl.concat(stored.tables())["n"].to_list() == [1, 2]


@on("spark", "mrjob", "hadoop", by_hand="hadoop")
def test_the_example_plugins_give_the_local_tables(engine, example_package):
    command = ["Wash", "--data", ROOT / "examples/customers.csv", "--settings"]
    succeeds(*command, json.dumps(EXAMPLE_PLUGINS), "--out", "local", env=example_package)
    workers = {"hadoop": {"env": example_package}} if engine["backend"] == "hadoop" else {}
    succeeds(*command, json.dumps({**EXAMPLE_PLUGINS, **engine, **workers}), env=example_package)
    assert tables(engine["out"]) == tables("local")
    assert summary("local")["clusters"] == 12


@on("spark")
def test_a_second_month_with_verdicts_rules_and_a_query_give_the_local_tables(engine):
    rows, bank = list(islice(customers(), 220)), {"config": ROOT / "examples/bank.yaml"}
    wash(save(Path("t.csv"), rows[:200]), out="january", **bank)
    save(Path("t.csv"), rows[:100] + rows[110:])
    write_csv("v.csv", [[record_id(1), record_id(99), "same"]], ["left", "right", "verdict"])
    sql = "SELECT TOP 3 VOTE(last) FROM t HAVING MAX(first) > 'C' ORDER BY MIN(last)"
    rules = {"constraints": {"never_if_different": ["born"], "always_if_same": ["phone"]}}
    for where in ({"out": "local"}, {**engine, "parts": 2}):
        wash("t.csv", previous="january", verdicts="v.csv", **bank, **rules, **where)
        assert len(list(query("t.csv", sql, **bank, **rules, **where))) == 3
    assert tables(engine["out"]) == tables("local")


@on("spark", "mrjob", by_hand="mrjob")
def test_an_addition_and_a_match_give_the_local_tables(engine):
    rows = list(islice(customers(), 220))
    save(Path("all.csv"), rows)
    everyone = pl.read_csv("all.csv", infer_schema=False)
    new, gone = everyone.gather_every(20), everyone[[3]].select("id")
    for out, where in (("local", {}), (engine["out"], {**engine, "parts": 2})):
        wash(everyone.join(new, "id", "anti"), out=out)
        match(new, out, **{**where, "out": f"{out}-matched"})
        wash(add=new[:6], remove=gone, **{**where, "out": out})
        wash(add=new[6:], **{**where, "out": out})
    assert "Reach" in redone(engine["out"])
    assert tables(engine["out"]) == tables("local")
    assert tables(f"{engine['out']}-matched") == tables("local-matched")


@on("spark", "mrjob", "hadoop", by_hand="hadoop")
def test_join_gives_the_local_pairs(table, engine):
    for where in ({"out": "local"}, {**engine, "parts": 1 + (engine["backend"] == "spark")}):
        task = Join(data=str(table), column="name", settings=json.dumps(where))
        assert luigi.build([task], local_scheduler=True, log_level="WARNING")
    assert tables(engine["out"]) == tables("local")
    assert summary("local")["pairs"]["rows"] > 100


@on("spark")
def test_every_phase_gives_the_local_links(engine):
    write_csv("t.csv", [row[1:] for row in people(300)[0]], HEADER[1:])
    correctors = [{"name": "global", "word_list": None}, {"name": "block", "aliases": None}]
    settings = {
        "method": "classic",
        "correctors": correctors,
        "judge": {"epsilon": 0.7, "threshold_step": 0.2},
    }
    link("t.csv", out="local", **settings)
    link("t.csv", parts=3, **settings, **engine)
    assert tables(engine["out"]) == tables("local")
    assert summary(engine["out"])["rounds"] == summary("local")["rounds"]
    assert len(summary("local")["rounds"]) == 2


@on("spark")
def test_the_default_method_gives_the_local_scores(table, engine):
    link(table, out="local", pairs=True)
    link(table, parts=3, pairs=True, **engine)
    assert len(summary("local")["rounds"]) == 2
    for name in ("links.csv", "pairs.csv"):
        assert read_text(engine["out"], name) == read_text("local", name)


@pytest.mark.spark
@pytest.mark.mrjob
@pytest.mark.usefixtures("no_hadoop")
def test_a_run_killed_on_one_engine_resumes_on_another(table):
    command = ["Link", "--data", table, "--method", "classic", "--threshold", 0.8, "--out", "out"]
    killed_at("block-.*manifest", *command, "--backend", "spark", "--parts", 3)
    killed_at("close-.*manifest", *command, "--backend", "hadoop", "--parts", 2)
    succeeds(*command)
    engines = [phase["engine"].split()[0] for phase in summary()["phases"]]
    assert engines[:6] == [*["Spark"] * 3, *["mrjob's"] * 2, "local"]
    assert redone() == {"Close", "Judge", "Entities", "Changes", "Links"}
    wash(table, out="local", method="classic", threshold=0.8)
    assert links() == links("local")


PLUGIN = """
from pipeline.api import Closure
from pipeline.api import hookimpl

class Theirs(Closure):
    name = "theirs"

@hookimpl
def dwm_plugins():
    return [Theirs]
"""


@pytest.mark.mrjob
@pytest.mark.usefixtures("no_hadoop")
@pytest.mark.parametrize(
    ("source", "version", "saying"),
    [
        (PLUGIN, "2.0", "but a worker has 2.0"),
        (PLUGIN + "#", "1.0", "other code under that version"),
    ],
)
def test_another_version_of_a_plugin_on_a_worker(table, source, version, saying):
    settings = {
        "backend": "hadoop",
        "hadoop": {"env": write_package("node", "theirs", source, version)},
    }
    flags = ["--closure", "theirs", "--settings", json.dumps(settings)]
    message = fails("Wash", "--data", table, *flags, env=write_package("driver", "theirs", PLUGIN))
    assert "The closure 'theirs' is from theirs 1.0" in message
    assert saying in message


@on("spark", "mrjob")
def test_a_plugin_that_a_worker_lacks(table, engine, register):
    from pipeline.api import Closure

    register(type("OnlyHere", (Closure,), {"name": "only-here", "__module__": __name__}))
    with pytest.raises(WashError, match=r"'only-here' is from tests 1\.0, which a worker lacks"):
        wash(table, closure="only-here", **engine)


@on("mrjob")
def test_a_reader_that_a_worker_lacks(table, engine, register):
    from pipeline.api import Reader

    register(type("OnlyHere", (Reader,), {"name": "only-here", "__module__": __name__}))
    with pytest.raises(WashError, match=r"reader 'only-here' is from tests 1\.0, which a worker"):
        wash(table, **engine)


@pytest.mark.parametrize(("backend", "library"), [("spark", "pyspark"), ("hadoop", "mrjob")])
def test_a_missing_extra(table, backend, library):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(f"import sys; sys.modules[{library!r}] = None")
    message = fails("Wash", "--data", table, "--backend", backend, env={"PYTHONPATH": "site"})
    assert f'pip install ".[{backend}]"' in message
    assert not Path("people-washed").exists()


@pytest.mark.parametrize(
    ("megabytes", "gigabytes_of_memory", "parts"), [(72, 4, 12), (720, 4, 48), (720, 1, 120)]
)
def test_a_large_table_has_larger_parts_if_memory_allows(megabytes, gigabytes_of_memory, parts):
    flow = Flow(LocalEngine(gigabytes_of_memory * 2**30, cores=2), Location.of("work"))
    assert flow.parts_for(megabytes * 2**20) == parts
