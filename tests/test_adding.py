"""`Wash --add` and `--remove`, and runs on the records that a result keeps."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from customers import save_speed_table
from helpers import ROOT, clusters, fails, killed_at, links, snapshot, succeeds, summary, tables

import pipeline
from pipeline import Mistake

OLD, NEW = 1_000, 40
ENTITIES = ("id", "entity")


@pytest.fixture(scope="module")
def washed(tmp_path_factory):
    """A folder with old.csv washed into `out`, new.csv to add, and all.csv with both."""
    folder = tmp_path_factory.mktemp("adding")
    everyone = read(save_speed_table(folder / "all.csv", OLD + NEW, seed=3))
    everyone.head(OLD).write_csv(folder / "old.csv")
    everyone.tail(NEW).write_csv(folder / "new.csv")
    pipeline.wash(folder / "old.csv", out=folder / "out")
    return folder


@pytest.fixture
def result(washed):
    shutil.copytree(washed, ".", dirs_exist_ok=True)


@pytest.fixture(scope="module")
def added(washed, tmp_path_factory):
    """The result after new.csv has been added."""
    out = shutil.copytree(washed / "out", tmp_path_factory.mktemp("added") / "out")
    pipeline.wash(add=washed / "new.csv", out=out)
    return out


def read(path):
    return pl.read_csv(path, infer_schema=False)


def entities(out="out"):
    return {row["id"]: row["entity"] for row in links(out, ENTITIES)}


def phases(out="out"):
    return {phase["phase"] for phase in summary(out)["phases"]}


def was_refitted(out="out"):
    return any("fitted again" in note for note in summary(out)["notes"])


def assert_tables_agree(out="out"):
    """Each table must be what cleaning the published clusters afresh would give."""
    copy = shutil.copytree(out, "afresh", ignore=shutil.ignore_patterns(".work", "golden.csv"))
    pipeline.wash(out=copy)
    assert links(copy, ("id", "cluster", "entity")) == links(out, ("id", "cluster", "entity"))
    for name in ("origins", "merges", "conflicts", "golden", "cleaned", "corrections"):
        ours, theirs = (
            read(f"{one}/{name}.csv").drop("certainty", strict=False) for one in (out, copy)
        )
        # A pair that is scored again may pass the certainty at which cells are corrected.
        differing = set(ours.rows()) ^ set(theirs.rows())
        assert len(differing) <= 0.03 * ours.height, name
        assert ours.height == theirs.height or name in ("conflicts", "corrections")
    shutil.rmtree(copy)


def test_added_rows_join_their_clusters_and_old_ids_last(washed, added):
    assert not was_refitted(added)
    assert "Fit" not in phases(added)
    before, after = entities(washed / "out"), entities(added)
    assert len(after) == OLD + NEW
    assert sum(after[id] != entity for id, entity in before.items()) <= 2
    whole = pipeline.link(washed / "all.csv", out="whole")
    assert len(clusters(whole.out) ^ clusters(added)) <= 6
    assert read(added / "cleaned.csv")["id"].equals(read(washed / "all.csv")["id"])
    changes = read(added / "changes.csv")
    assert (
        changes.filter(pl.col("change").is_in(["new", "grown"]))["records"].cast(int).sum() == NEW
    )
    assert read(added / "history.csv")["records"].to_list() == [str(OLD), str(OLD + NEW)]
    assert_tables_agree(added)


def test_untouched_clusters_keep_every_line(washed, added):
    touched = set(read(added / "changes.csv")["entity"])
    before, after = (read(one / "golden.csv") for one in (washed / "out", added))
    differing = before.join(after, on=before.columns, how="anti", nulls_equal=True)
    assert differing.height < 0.15 * before.height
    # A new near miss can lower a cluster's certainty.
    others = differing.filter(~pl.col("entity").is_in(touched))["entity", "members"]
    assert others.join(after, on=["entity", "members"], how="anti").is_empty()


def test_the_command_is_harmless_to_repeat(result, added):
    succeeds("Wash", "--add", "new.csv", "--out", "out")
    assert tables() == tables(added)
    assert "nothing has changed" in succeeds("Wash", "--add", "new.csv", "--out", "out").stdout
    assert tables() == tables(added)


def test_checkpoints_that_are_too_large_for_memory_give_the_same_tables(result, added, monkeypatch):
    monkeypatch.setattr("pipeline.flow.shards.MOST_BYTES_KEPT_UNPACKED", 0)
    pipeline.wash("old.csv", out="large", parts=3)
    assert tables("large") == tables()
    pipeline.wash(add="new.csv", out="large", parts=3)
    assert tables("large") == tables(added)


def test_checkpoints_may_be_deleted_first(result, added):
    shutil.rmtree("out/.work")
    Path("old.csv").unlink()
    pipeline.wash(add="new.csv", out="out")
    assert not was_refitted()
    assert tables() == tables(added)


@pytest.mark.slow
@pytest.mark.parametrize(
    "place",
    ["amend-", "close-", "golden-", "draft/links", r"out/entities", "out/summary", "out/links"],
)
def test_a_kill_changes_no_byte_of_the_rerun(result, added, place):
    killed_at(place, "Wash", "--add", "new.csv", "--out", "out")
    succeeds("Wash", "--add", "new.csv", "--out", "out")
    assert tables() == tables(added)


def test_the_number_of_parts_and_the_order_of_rows_change_no_cluster(result, added):
    read("new.csv").reverse().write_csv("new.csv")
    pipeline.wash(add="new.csv", out="out", parts=5)
    assert links(columns=(*ENTITIES, "confidence")) == links(added, (*ENTITIES, "confidence"))


@pytest.mark.parametrize("parts", [1, 3])
def test_rows_that_are_given_again_as_they_were_change_nothing_for_the_others(result, added, parts):
    pl.concat([read("old.csv").gather_every(9), read("new.csv")]).write_csv("new.csv")
    pipeline.wash(add="new.csv", out="out", parts=parts)
    assert not was_refitted()
    assert tables() == tables(added)


def test_a_known_id_replaces_its_row_and_removed_ids_are_erased(result):
    old, before = read("old.csv"), entities()
    edited = old[5].with_columns(phone=pl.lit("555-010-4477"))
    tenant = old[6].with_columns(
        first=pl.lit("Quillon"), last=pl.lit("Xanthe"), born=pl.lit("1931-02-03"), phone=pl.lit("")
    )
    pl.concat([edited, tenant, old[7]]).write_csv("edits.csv")
    leaver = old[8].with_columns(id=pl.lit("leaver"), last=pl.lit("Zzyzxqua-Featherstonehaugh"))
    pipeline.wash(add=leaver, out="out")
    Path("gone.txt").write_text(f"leaver\n{old['id'][9]}\nnobody\n")
    found = pipeline.wash(add="edits.csv", remove="gone.txt", out="out")

    assert not was_refitted()
    assert "1 of the ids to remove are not in the result." in found.summary["notes"]
    after, cleaned = entities(), read("out/cleaned.csv")
    assert cleaned["id"].to_list() == [id for id in old["id"] if id != old["id"][9]]
    assert cleaned["phone"][5] == "555-010-4477"
    assert after[edited["id"][0]] == before[edited["id"][0]]
    assert after[tenant["id"][0]] not in before.values()
    assert sum(after[id] != before[id] for id in after) <= 2
    for file, content in snapshot("out").items():
        assert b"zzyzxqua" not in (content or b"").lower(), file
    assert "Zzyzxqua" not in str(pl.read_parquet("out/entities.parquet").rows())
    assert_tables_agree()

    assert not any(
        "ids to remove" in one for one in pipeline.wash(add=old[9], out="out").summary["notes"]
    )
    assert entities()[old["id"][9]] == before[old["id"][9]]


def test_a_whole_wash_that_lacks_the_added_rows_says_so_and_their_ids_come_back(result, added):
    pipeline.wash(add="new.csv", out="out")
    lacking = pipeline.wash("old.csv", out="out")
    assert any(
        f"lacks {NEW} of the rows that were added" in one for one in lacking.summary["warnings"]
    )
    pipeline.wash(add="new.csv", out="out")
    first, again = entities(added), entities()
    assert sum(first[id] != again[id] for id in first) <= 2


def test_verdicts_and_rules_hold(result):
    pair = sorted(next(one for one in sorted(map(sorted, clusters())) if len(one) == 2))
    Path("verdicts.csv").write_text(f"left,right,verdict\n{pair[0]},{pair[1]},different\n")
    rules = {"never_if_different": ["born"], "always_if_same": ["phone"]}
    pipeline.wash(out="out", verdicts="verdicts.csv", constraints=rules)
    old = read("old.csv").filter(
        pl.col("born").str.contains(r"^19\d\d-0\d-1\d$"), pl.col("phone").is_not_null()
    )
    rows = [
        read("old.csv").filter(id=pair[0]).with_columns(id=pl.lit("bridge")),
        old[0].with_columns(id=pl.lit("other birthday"), born=pl.lit("1921-12-25")),
        old[1].select("phone", id=pl.lit("same phone"), first=pl.lit("Quillon")),
    ]
    found = pipeline.wash(add=pl.concat(rows, how="diagonal"), out="out")
    assert not was_refitted()
    assert found.summary["verdicts"]["applied"] == 1
    now = entities()
    assert now[pair[0]] != now[pair[1]]
    assert now["other birthday"] != now[old["id"][0]]
    assert now["same phone"] == now[old["id"][1]]
    assert (
        pipeline.wash(remove=pl.DataFrame({"id": ["bridge"]}), out="out").summary["verdicts"][
            "applied"
        ]
        == 1
    )
    assert entities()[pair[0]] != entities()[pair[1]]


def test_without_ids_rows_are_appended_once_and_none_can_be_removed(result):
    read("old.csv").drop("id").head(300).write_csv("bare.csv")
    read("old.csv").drop("id")[[3, 3, 700]].write_csv("more.csv")
    read("old.csv").drop("id")[[4]].write_csv("later.csv")
    pipeline.link("bare.csv", out="bare")
    for file in ("more.csv", "later.csv", "more.csv"):
        found = pipeline.wash(add=file, out="bare")
    assert "more.csv has been added before, and is left out." in found.summary["notes"]
    now = entities("bare")
    assert list(now) == [str(row) for row in range(1, 305)]
    assert now["301"] == now["302"] == now["4"]
    assert now["304"] == now["5"]
    before = snapshot("bare")
    with pytest.raises(Mistake, match="only row numbers"):
        pipeline.wash(remove=pl.DataFrame({"id": [1]}), out="bare")
    assert snapshot("bare") == before


def test_rows_go_to_the_source_that_their_file_is_named_after(result):
    old = read("old.csv")
    Path("night").mkdir()
    old[:200].write_csv("crm.csv")
    old[:200].sample(150, seed=1).write_csv("shop.csv")
    old[200:205].write_csv("night/crm.csv")
    old[200:203].write_csv("night/shop.csv")
    pipeline.link(["crm.csv", "shop.csv"], out="two", clean_sources=True)
    found = pipeline.link(add=["night/crm.csv", "night/shop.csv"], out="two").links
    assert found.select(pl.struct("entity", "source").is_unique().all()).item()
    assert (
        found.filter(id=old["id"][201])["entity"].to_list()
        == [found.filter(id=old["id"][201])["entity"][0]] * 2
    )
    with pytest.raises(Mistake, match="Several sources have the id"):
        pipeline.link(remove=old[201][["id"]], out="two")
    left = pipeline.link(remove=pl.DataFrame({"id": [f"shop:{old['id'][201]}"]}), out="two").links
    assert left.filter(id=old["id"][201])["source"].to_list() == ["crm"]


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (lambda old, new: old[:300].with_columns(id="x" + pl.col("id")), "over 25%"),
        (lambda old, new: new.with_columns(email=pl.col("id") + "@example.com"), "more columns"),
        (
            lambda old, new: old[:80].with_columns(id="x" + pl.col("id"), town="T" + pl.col("id")),
            "'town'",
        ),
    ],
)
def test_growth_and_drift_lead_to_a_refit_that_equals_a_whole_run(result, rows, reason):
    more = rows(read("old.csv"), read("new.csv"))
    found = pipeline.link(add=more, out="out")
    assert any("fitted again" in note and reason in note for note in found.summary["notes"])
    pipeline.link(pl.concat([read("old.csv"), more], how="diagonal"), out="whole")
    assert links() == links("whole")


def test_a_comma_at_the_end_of_each_line_brings_no_column(result, added):
    padded = Path("new.csv").read_text().replace("\n", ",\n")
    Path("new.csv").write_text(padded)
    pipeline.wash(add="new.csv", out="out")
    assert not was_refitted()
    assert tables() == tables(added)

    Path("noted.csv").write_text(padded.removesuffix("\n") + "call back\n")
    pipeline.wash(add="noted.csv", out="out")
    assert read("out/cleaned.csv")[-1, -1] == "call back"


def test_columns_may_have_other_names_and_another_order(result, added):
    new = read("new.csv").rename({"first": "First", "town": "Municipality"})
    pipeline.wash(add=new.select(reversed(new.columns)), out="out")
    assert tables() | {"review.xlsx": None} == tables(added) | {"review.xlsx": None}


def test_a_plugin_that_needs_the_whole_table_gets_a_whole_run(result):
    pipeline.link("old.csv", out="sorted", blocker="sorted-neighbourhood")
    found = pipeline.link(add="new.csv", out="sorted")
    assert any(
        "'sorted-neighbourhood' needs the whole table" in one for one in found.summary["notes"]
    )
    assert found.summary["records"] == OLD + NEW


def test_the_classic_method_adds_through_its_own_plugins(result):
    pipeline.link("old.csv", out="classic", method="classic", threshold=0.77)
    pipeline.link(add=read("old.csv")[0].with_columns(id=pl.lit("copy")), out="classic")
    assert not was_refitted("classic")
    assert entities("classic")["copy"] == entities("classic")[read("old.csv")["id"][0]]


@pytest.mark.parametrize("after_an_addition", [False, True])
def test_a_removed_record_leaves_no_byte_behind(result, after_an_addition):
    if after_an_addition:
        pipeline.wash(add="new.csv", out="out")
    old = read("old.csv").drop_nulls()
    street = old.filter(pl.col("street").is_unique(), pl.col("street").str.len_bytes() > 16)
    gone = old.filter(pl.col("id").is_in(street["id"].head(5).implode()))
    pipeline.wash(remove=gone[["id"]], out="out")
    kept = str(read("out/cleaned.csv").rows() + read("old.csv").join(gone, "id", "anti").rows())
    kept += Path("new.csv").read_text() * after_an_addition
    erased = [text.encode() for text in gone["street"] if text not in kept]
    assert erased
    for file, content in snapshot("out").items():
        assert not [text for text in erased if text in (content or b"")], file


def test_removal_beats_addition_and_takes_ids_from_no_other_column(result):
    old, new = read("old.csv"), read("new.csv")
    Path("gone.txt").write_text(f"{old['id'][0]}\n {new['id'][0]} \n")
    found = pipeline.link(add=pl.concat([old[:1], new[:3]]), remove="gone.txt", out="out")
    assert (
        "2 of the new rows are among those to remove, and were left out." in found.summary["notes"]
    )
    assert set(found.links["id"]) == {*old["id"][1:], *new["id"][1:3]}

    pipeline.link(
        old[:50].drop("id").with_row_index("customer_no"), out="numbered", id_column="customer_no"
    )
    with pytest.raises(Mistake, match="no column 'customer_no'"):
        pipeline.link(remove=pl.DataFrame({"id": [1], "customer": [15]}), out="numbered")


def test_an_added_file_is_read_in_its_own_way(result):
    Path("latin.csv").write_text(read("old.csv")[:99].write_csv(separator=";"), "latin-1")
    pipeline.link("latin.csv", out="latin", encoding="latin-1", delimiter=";")
    Path("more.csv").write_text("id,first,last\nnew,José,Müller\n")
    pipeline.link(add="more.csv", out="latin")
    assert "Müller" in str(pl.read_parquet("latin/entities.parquet")["cells"][-1])


def test_the_written_settings_and_a_query_use_the_added_rows(added):
    out = shutil.copytree(added, "out")
    counts = pipeline.query(
        None, "SELECT COUNT(*) AS n FROM old GROUP BY ENTITY WITH MATCHER washed", out=out
    )
    assert sum(row["n"] for row in counts) == OLD + NEW
    assert pipeline.link(config="out/settings.yaml", out=out).summary["records"] == OLD + NEW


def test_explain_knows_the_added_rows(washed, added):
    id = read(washed / "new.csv")["id"][0]
    assert id in pipeline.explain(ids=id, out=added).reasons[0]


def test_a_private_input_stays_private(result):
    Path("old.csv").chmod(0o600)
    pipeline.link("old.csv", out="private")
    pipeline.link(add="new.csv", out="private")
    assert not any(file.stat().st_mode & 0o077 for file in Path("private").iterdir())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"add": pl.DataFrame({"id": ["1"], "colour": ["teal"]})}, "shares no column"),
        ({"add": pl.DataFrame({"first": ["Ann"], "last": ["Lee"]})}, "ids in 'id'"),
        ({"add": pl.DataFrame({"id": ["a", "a"], "first": ["Ann", "Bo"]})}, "more than one record"),
        ({"add": "absent.csv"}, "no input"),
        ({"add": "new.csv", "fresh": True}, "--fresh cannot apply"),
        ({"add": "new.csv", "ignore_columns": "town"}, "--ignore-columns cannot apply"),
        ({"remove": pl.DataFrame({"first": ["Ann"], "last": ["Lee"]})}, "no column 'id'"),
        ({"add": "new.csv", "out": "empty"}, "holds no result"),
        ({"add": "new.csv", "out": None}, "Name its folder with --out"),
    ],
)
def test_a_mistake_names_its_cure_and_changes_nothing(result, settings, message):
    before = snapshot()
    with pytest.raises(Mistake, match=message):
        pipeline.wash(**{"out": "out", **settings})
    assert snapshot() == before


def test_a_folder_of_an_earlier_format_is_told_to_be_washed_again(result):
    shutil.unpack_archive(ROOT / "tests/format-1.zip", "released")
    (folder,) = {file.parent for file in sorted(Path("released").rglob("entities.parquet"))[:1]}
    before = snapshot("released")
    assert "Wash its input into it once more" in fails("Wash", "--add", "new.csv", "--out", folder)
    assert snapshot("released") == before
