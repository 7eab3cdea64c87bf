"""Match, `pipeline.match` and `pipeline.Matcher`."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from customers import save_speed_table, truth_of
from helpers import ROOT, fails, read_text, snapshot, succeeds

import pipeline
from pipeline import Mistake

KNOWN = 900
PLACES = [
    start + end
    for start in ("Ald", "Birk", "Cray", "Dray", "Eller", "Fal", "Gar", "Hol")
    for end in ("by", "thorpe", "garth", "scale", "beck")
]


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    """A folder with reference.csv washed into `out`, and list.csv with other records."""
    folder = tmp_path_factory.mktemp("match")
    everyone = read(save_speed_table(folder / "all.csv", KNOWN + 100, seed=5))
    everyone.head(KNOWN).write_csv(folder / "reference.csv")
    everyone.tail(100).write_csv(folder / "list.csv")
    pipeline.link(folder / "reference.csv", out=folder / "out")
    return folder


@pytest.fixture(scope="module")
def matcher(known):
    return pipeline.Matcher(known / "out")


@pytest.fixture(scope="module")
def batch(known):
    return pipeline.match(known / "list.csv", known / "out")


def read(path):
    return pl.read_csv(path, infer_schema=False)


def assert_mostly_right(found, known, recall=0.95):
    truth = dict(read(truth_of(known / "all.csv")).rows())
    in_reference = {truth[id] for id in read(known / "reference.csv")["id"]}
    rows = found["id", "match"].rows()
    assert not [id for id, match in rows if match and truth[id] != truth[match]]
    expected = sum(truth[id] in in_reference for id, _ in rows)
    assert 0 < expected < len(rows)
    assert found["match"].count() >= recall * expected


def test_each_row_gets_its_match_with_both_records_and_the_result_is_untouched(known, batch):
    before = snapshot(known / "out")
    run = succeeds("Match", "--data", known / "list.csv", "--against", known / "out")
    assert snapshot(known / "out") == before
    assert f"{batch['match'].count()} of 100 rows" in run.stdout
    found, listed = read("list-matched/matches.csv"), read(known / "list.csv")
    cells = listed.columns[1:]
    assert found.columns == [
        *("id", "match", "score", "entity", "runner_up", "runner_up_score"),
        *cells,
        *(f"match_{name}" for name in cells),
    ]
    assert found[listed.columns].equals(listed)
    assert_mostly_right(found, known)
    matched = found.drop_nulls("match")
    theirs = matched.select(id="match", **{name: f"match_{name}" for name in cells})
    assert set(theirs.rows()) <= set(read(known / "reference.csv").rows())
    assert set(matched["match", "entity"].rows()) <= set(
        read(known / "out/links.csv")["id", "entity"].rows()
    )
    unmatched = found.filter(pl.col("match").is_null())
    assert unmatched["score", "entity", "match_last"].count().row(0) == (0, 0, 0)
    assert (unmatched["runner_up_score"].cast(float) < 0.5).all()


def test_a_file_is_a_reference_too_and_its_columns_may_differ(known):
    listed = read(known / "list.csv").select(
        "id",
        name=pl.concat_str("first", "last", separator=" "),
        Telephone="phone",
        Born="born",
        note=pl.lit("VIP"),
    )
    for against in ("reference.csv", "out"):
        found = pipeline.match(listed, known / against)
        assert_mostly_right(found, known, recall=0.85)
        assert {"name", "note", "match_first"} <= set(found.columns)


def test_many_rows_may_match_one_record_of_a_list_of_names():
    reference = pl.DataFrame({"id": [f"R{n}" for n in range(len(PLACES))], "place": PLACES})
    names = [name for place in PLACES[::5] for name in (place, place.upper(), f"{place} Parish")]
    for against in (reference, pipeline.link(reference, out="out")):
        found = pipeline.match(pl.DataFrame({"place": [*names, "Zurich", ""]}), against)
        assert found["id"].to_list() == list(range(1, len(names) + 3))
        assert (
            found["match"].to_list() == [f"R{n // 3 * 5}" for n in range(len(names))] + [None] * 2
        )


def test_one_exact_value_matches_only_if_it_picks_someone_out(known):
    reference = read(known / "reference.csv")
    alone = reference.drop_nulls().filter(pl.col("phone").is_unique(), pl.col("last").is_unique())[
        :4
    ]
    for against in (known / "reference.csv", known / "out"):
        assert pipeline.match(alone[["phone"]], against)["match"].equals(alone["id"])
    assert pipeline.match(alone["last", "town"], known / "out")["match"].count() == 0
    places = pl.DataFrame({"id": PLACES, "name": PLACES})
    assert (
        pipeline.match(pl.DataFrame({"id": [7, 7], "Place": "Aldby"}), places)["match"].to_list()
        == ["Aldby"] * 2
    )


def test_a_phone_that_two_people_share_matches_neither():
    people = read(ROOT / "examples/customers.csv")
    spouse = people[1].with_columns(
        id=pl.lit("S"), name=pl.lit("Ingrid Lindqvist"), born=pl.lit("1988-02-01")
    )
    pipeline.link(pl.concat([people, spouse]), out="out")
    matcher = pipeline.Matcher("out")
    assert 0 < matcher.match({"phone": spouse["phone"][0]})[0]["score"] < 0.5
    assert matcher.match({"phone": spouse["phone"][0], "name": "Ingrid Lindqvist"})[0]["id"] == "S"


def test_settings_may_name_the_columns_of_either_table(known):
    listed = read(known / "list.csv").rename({"last": "x"}).with_columns(note=pl.lit("VIP"))
    settings = {"same_columns": {"x": "last"}, "ignore_columns": ["note", "town"]}
    assert_mostly_right(pipeline.match(listed, known / "reference.csv", **settings), known, 0.9)


def test_the_answer_depends_neither_on_the_parts_nor_on_the_other_rows(known, batch):
    assert pipeline.match(read(known / "list.csv")[::7], known / "out", parts=3)[:, :6].equals(
        batch[::7, :6]
    )


def test_the_matcher_gives_the_answer_of_the_batch_from_any_thread(known, matcher, batch):
    records = read(known / "list.csv").to_dicts()
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(matcher.match, records))
    assert answers == matcher.match_many(records)
    for answer, row in zip(answers, batch.to_dicts(), strict=True):
        assert [one["score"] for one in answer] == sorted(
            (one["score"] for one in answer), reverse=True
        )
        best = [(one["id"], one["score"]) for one in answer[:2]]
        expected = [(row["match"], row["score"]), (row["runner_up"], row["runner_up_score"])]
        expected = [one for one in expected if one[0]]
        assert best[: len(expected)] == expected
        assert row["entity"] in (None, answer and answer[0]["entity"])


def test_a_record_may_be_partial_and_have_any_types_and_keys(known, matcher):
    row = read(known / "reference.csv").drop_nulls().row(0, named=True)
    entity = read(known / "out/links.csv").filter(id=row["id"])["entity"].item()
    phone = int(row["phone"].replace("-", ""))
    best, *_ = matcher.match(
        {
            "First": row["first"],
            "LAST": row["last"],
            "phone": phone,
            "town": pd.NA,
            "born": pd.NaT,
            "x": 1,
        }
    )
    assert (best["entity"], best["score"] > 0.5) == (entity, True)
    assert all(one["score"] < 0.5 for one in matcher.match({"town": row["town"]}))
    assert matcher.match({"first": ""}) == matcher.match({"first": "\u2603"}) == []
    with pytest.raises(Mistake, match=r"shares no column.*'first'"):
        matcher.match({"colour": "teal"})


def test_the_index_is_built_again_when_it_is_missing(known, matcher):
    shutil.copytree(known / "out", "out", ignore=shutil.ignore_patterns(".work"))
    records = read(known / "list.csv").to_dicts()
    assert pipeline.Matcher("out").match_many(records) == matcher.match_many(records)


def test_the_matcher_keeps_answering_while_runs_replace_the_result(known):
    shutil.copytree(known / "out", "out")
    matcher, stop = pipeline.Matcher("out"), threading.Event()
    old = read(known / "reference.csv").drop_nulls().row(0, named=True)
    new = {"id": "new", "first": "Quillon", "last": "Xanthe", "phone": "555-010-4477"}

    def ask():
        asked = 0
        while not stop.wait(0.01):
            assert matcher.match(old)[0]["score"] > 0.9
            asked += 1
        return asked

    assert matcher.match(new) == []
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask)
        try:
            pipeline.link(add=pl.DataFrame([new]), out="out")
        finally:
            stop.set()
        assert asking.result() > 0
    assert matcher.match(new)[0]["id"] == "new"
    pipeline.link(known / "reference.csv", out="out")
    assert matcher.match(new) == []


def test_plugins_that_work_on_single_records_look_up_through_their_own_code(known):
    pipeline.link(known / "reference.csv", out="out", method="classic", threshold=0.77)
    row = read(known / "reference.csv").drop_nulls().row(0, named=True)
    assert pipeline.Matcher("out").match(row)[0]["score"] == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"blocker": "sorted-neighbourhood"}, "blocker 'sorted-neighbourhood'"),
        ({"correctors": [{"name": "global", "word_list": __file__}]}, "corrector 'global'"),
    ],
)
def test_a_plugin_that_needs_the_whole_table_says_so(known, settings, message):
    with pytest.raises(Mistake, match=f"{message} works on a whole table"):
        pipeline.match(known / "list.csv", known / "reference.csv", out="matched", **settings)
    assert not Path("matched").exists()


def test_mistakes_name_their_cure_and_write_nothing(known):
    Path("colours.csv").write_text("colour,shade\nteal,dark\nplum,light\n")
    shutil.unpack_archive(ROOT / "tests/format-1.zip", "released")
    released = sorted(Path("released").rglob("entities.parquet"))[0].parent
    before = snapshot()
    assert "shares no column" in fails("Match", "--data", "colours.csv", "--against", known / "out")
    for against, message in [
        (released, "once more"),
        (known / "reference.csv", "shares no column"),
        ("absent", "no input"),
    ]:
        with pytest.raises(Mistake, match=message):
            pipeline.match("colours.csv", against, out="matched")
    with pytest.raises(Mistake, match="holds no result"):
        pipeline.Matcher("nowhere")
    assert snapshot() == before


def test_the_matches_are_as_private_as_the_reference(known):
    Path(shutil.copy(ROOT / "examples/customers.csv", "private.csv")).chmod(0o600)
    pipeline.match(ROOT / "examples/customers.csv", "private.csv", out="matched")
    assert not Path("matched/matches.csv").stat().st_mode & 0o077


def test_cells_stay_text_in_the_table():
    rows = pl.DataFrame({"id": ["=1+1", "b"], "name": ["=cmd() Aldbeck", "007 Birkby"]})
    pipeline.match(rows, rows, out="matched")
    assert read_text("matched", "matches.csv").splitlines()[1].count("'=") == 4
