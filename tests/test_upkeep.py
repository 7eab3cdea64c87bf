"""An addition that keeps up only what is in reach must give what one over all records does."""

import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from customers import save_speed_table
from helpers import clusters, summary, tables

import pipeline
from dwm_plugins.blockers.neighbours.index import LEVELS
from dwm_plugins.blockers.neighbours.plugin import Neighbours
from dwm_plugins.menders.slips import Slips
from pipeline.graph.runner import run_in_process
from pipeline.graph.saved import open_result
from pipeline.results import writing
from pipeline.storage.location import Location

OLD, STEP = 900, 20
SPLICED = {"links", "cleaned", "golden", "origins", "corrections", "conflicts", "merges"}


@pytest.fixture(scope="module")
def everyone(tmp_path_factory):
    """Shuffled, so that most of the added rows join an old cluster."""
    file = save_speed_table(tmp_path_factory.mktemp("upkeep") / "all.csv", OLD + 4 * STEP, seed=5)
    return pl.read_csv(file, infer_schema=False).sample(fraction=1, shuffle=True, seed=1)


@pytest.fixture
def spliced(monkeypatch):
    """The tables that the last run made from the old files."""
    names, real = set(), writing.spliced

    def noted(old, *others):
        pieces = real(old, *others)
        names.update([Path(old.name).stem] if pieces else [])
        return pieces

    monkeypatch.setattr(writing, "spliced", noted)
    return names


@pytest.fixture
def change(monkeypatch, spliced):
    """Make a change to `out`, and the same one to a copy in the way that passes over everything."""

    def both_ways(task=pipeline.wash, **given):
        if not Path("plain").exists():
            shutil.copytree("out", "plain")
        with monkeypatch.context() as patch:
            patch.setattr("pipeline.graph.upkeep.order_of_links", lambda table: None)
            task(out="plain", **given)
        assert "Reach" not in {phase["phase"] for phase in summary("plain")["phases"]}
        spliced.clear()
        task(out="out", **given)
        assert tables() == tables("plain")
        ours, theirs = (pl.read_parquet(f"{out}/entities.parquet") for out in ("out", "plain"))
        assert ours.equals(theirs)
        for key in ("open_questions", "measured"):
            assert summary().get(key) == summary("plain").get(key)

    return both_ways


def test_several_additions_with_ids(everyone, change, spliced):
    pipeline.wash(everyone[:OLD], out="out", parts=3)
    for rows in everyone[OLD:].iter_slices(STEP):
        change(add=rows, parts=3)
        assert spliced == SPLICED


def test_without_ids(everyone, change, spliced):
    pipeline.wash(everyone[:OLD].drop("id"), out="out")
    for rows in everyone[OLD : OLD + 2 * STEP].drop("id").iter_slices(STEP):
        change(add=rows)
        assert spliced == SPLICED


def test_entities_that_merge_and_records_that_return(everyone, change, spliced):
    halves = [
        {"id": "a", "first": "Quillon", "last": "Xanthe", "born": "1931-02-03"},
        {"id": "b", "first": "Quillon", "street": "77 Yarrow Mews", "phone": "555-010-4477"},
    ]
    whole = {**halves[1], **halves[0]}
    rows = pl.concat([everyone[:OLD], pl.DataFrame(halves)], how="diagonal")
    pipeline.link(rows, out="out", threshold=0.9999)  # so that many records have a history
    found = pipeline.wash(rows, out="out", closure="transitive")
    before = dict(found.links["id", "entity"].rows())
    change(remove=everyone[:5][["id"]])
    assert not spliced
    change(add=pl.DataFrame([{**whole, "id": "c"}, {**whole, "id": "d"}]))
    assert "merged" in pl.read_csv("out/changes.csv")["change"]
    change(add=pl.concat([everyone[:3], everyone[OLD : OLD + STEP]]))
    assert spliced == SPLICED
    now = dict(pl.read_csv("out/links.csv", infer_schema=False)["id", "entity"].rows())
    assert all(now[id] == before[id] for id in everyone["id"][:3])
    change(add=everyone[-STEP:])


def test_limits_are_checked_before_anything_is_published(everyone, change):
    pipeline.wash(everyone[:OLD], out="out")
    before = tables()
    with pytest.raises(pipeline.WashError, match="Nothing was published"):
        pipeline.wash(add=everyone[-STEP:], out="out", fail_if=f"records>{OLD}")
    assert tables() == before
    change(add=everyone[-STEP:], fail_if=f"records>{OLD + STEP}")


@pytest.mark.parametrize(("parent", "method"), [(Slips, "prepare"), (Neighbours, "index")])
def test_an_extend_serves_only_the_rows_that_it_was_written_for(parent, method):
    def child(*methods):
        return type("Child", (parent,), {name: lambda *arguments: None for name in methods})

    assert parent.can_extend(method)
    assert child().can_extend(method)
    assert child("extend").can_extend(method)
    assert child(method, "extend").can_extend(method)
    assert not child(method).can_extend(method)


def test_without_an_extend_of_its_own_a_plugin_starts_afresh(everyone, monkeypatch):
    pipeline.wash(everyone[:OLD], out="out")
    shutil.copytree("out", "extended")
    pipeline.wash(add=everyone[-STEP:], out="extended")
    for parent in (Slips, Neighbours):
        monkeypatch.delattr(parent, "extend")
    pipeline.wash(add=everyone[-STEP:], out="out")
    assert clusters() == clusters("extended")
    assert tables()["corrections.csv"] == tables("extended")["corrections.csv"]


def test_a_link_and_then_a_wash(everyone, change, spliced):
    pipeline.link(everyone[:OLD], out="out")
    change(pipeline.link, add=everyone[OLD : OLD + STEP])
    assert spliced == {"links"}
    change(add=everyone[-STEP:])
    assert spliced == {"links"}


def test_no_line_is_taken_from_a_file_that_was_edited_or_has_a_line_break(
    everyone, change, spliced
):
    street = pl.when(pl.int_range(pl.len()) == 7).then(pl.lit("Flat 2\n9 Oak Row"))
    pipeline.wash(everyone[:OLD].with_columns(street=street.otherwise("street")), out="out")
    links = Path("out/links.csv")
    links.write_text(links.read_text().replace("E1", "E9"))
    Path("out/origins.csv").unlink()
    change(add=everyone[OLD : OLD + STEP])
    assert "merges" in spliced
    assert not spliced & {"links", "origins", "cleaned"}


def test_the_index_and_the_word_counts_are_those_of_all_the_records(everyone):
    pipeline.wash(everyone[:OLD], out="out")
    for rows in everyone[OLD : OLD + 2 * STEP].iter_slices(STEP):
        pipeline.wash(add=rows, out="out")
    graph = open_result(Location.of("out"))
    # An old entry keeps the level that it had in the smaller table.
    for name, columns in {"index": pl.col("entry") // LEVELS, "tally": pl.all()}.items():
        others = {key: one for key, one in graph.given.items() if key != name}
        afresh = run_in_process(getattr(replace(graph, given=others), name))
        kept = graph.given[name].outcome()
        ours, theirs = (pl.concat(one.rows.tables()).select(columns) for one in (kept, afresh))
        assert ours.equals(theirs), name


def test_the_questions_and_the_samples_are_those_of_all_the_records(everyone):
    pipeline.wash(everyone[:OLD], out="out")
    for rows in everyone[OLD:].iter_slices(STEP):
        pipeline.wash(add=rows, out="out")
    graph = open_result(Location.of("out"))
    # A question may be put by other members of its two clusters.
    for name, columns in {"questions": ["one", "other", "value"], "estimate": pl.all()}.items():
        others = {key: one for key, one in graph.given.items() if key != name}
        afresh = run_in_process(getattr(replace(graph, given=others), name))
        kept = graph.given[name].outcome()
        ours, theirs = (pl.concat(one.rows.tables()).select(columns) for one in (kept, afresh))
        assert ours.height > STEP
        assert ours.sort(pl.all()).equals(theirs.sort(pl.all())), name
