"""Entity ids and verdicts outlive wrong files, trials, old workbooks and the last release."""

import base64
import json
import shutil
import zipfile
from pathlib import Path

import cloudpickle
import openpyxl
import polars as pl
import pyarrow.parquet as pq
import pytest
from helpers import CLASSIC, ROOT, clusters, summary, tables
from people import HEADER, people, write_csv
from steward import ADA, ALAN, GRACE, answer, changes, entities, month, verdicts

from pipeline import Mistake, link, query, wash
from pipeline.engines.local import LocalEngine
from pipeline.reidentification.fingerprints import fingerprints_of
from pipeline.storage.location import Location
from pipeline.workspace.previous_run import read_previous_run


def run(data="t.csv", **settings):
    return link(data, **{"out": "out", **CLASSIC, **settings})


def together(left, right):
    return entities()[left] == entities()[right]


def notes():
    return " ".join(summary()["notes"])


@pytest.mark.parametrize("first_column", [0, 1], ids=["ids", "no ids"])
def test_ids_return_after_a_partial_a_wrong_and_an_empty_file(first_column, capsys):
    def table(rows):
        return write_csv("t.csv", [row[first_column:] for row in rows], HEADER[first_column:])

    full = people(60)[0]
    run(table(full))
    before = entities()
    run(table(full[:15]))
    warning = "45 of the previous result's 60 records (75%) are gone."
    assert f"Warning: {warning}" in capsys.readouterr().err
    assert summary()["warnings"][0].startswith(warning)
    run(table(people(40, seed=2)[0]))
    assert {*entities().values()}.isdisjoint(before.values())
    run(table([]))
    run(table(full))
    assert entities() == before
    assert changes() == {("returned", entity, "") for entity in before.values()}
    assert summary()["warnings"] == []


def link_rows(rows, out="out", **settings):
    """With a fixed threshold, so that the clusters do not depend on which rows there are."""
    fixed = {"method": "classic", "blocker": {"beta": 10}, "threshold": 0.9, "comparator": "cosine"}
    link(write_csv("t.csv", rows), out=out, **fixed, **settings)


def test_an_older_previous_result_costs_the_folder_no_id():
    rows = people(90)[0]
    link_rows(rows[:30], out="january")
    link_rows(rows[:60], previous="january")
    link_rows(rows)
    before = entities()
    link_rows(rows[10:80])
    sizes = set()
    for kept in (rows[20:70], rows[:30], rows[20:70]):
        link_rows(kept, previous="january")
        assert entities().items() <= before.items()
        sizes.add(pq.read_metadata("out/entities.parquet").num_rows)
    assert sizes == {90}
    link_rows(rows)
    assert entities() == before


def test_a_folder_that_was_begun_afresh_keeps_the_ids_that_the_previous_result_has_not_given():
    rows = people(60)[0]
    link_rows([["a", *ADA], ["b", *ALAN], *rows[:10]], out="january")
    january = entities("january")
    link_rows(rows)
    own = entities()
    link_rows(rows[:50])
    link_rows(rows[:40], previous="january")
    link_rows(rows)
    given = set(january.values())
    assert all(entities()[row[0]] == january[row[0]] for row in rows[:10])
    assert {january["a"], january["b"]}.isdisjoint(entities().values())
    later = {name: id_ for name, id_ in entities().items() if {id_, own[name]}.isdisjoint(given)}
    assert later.keys() & {row[0] for row in rows[50:]}
    assert later.items() <= own.items()


@pytest.mark.parametrize("data", ["t.csv", "other.csv"], ids=["wrong previous", "wrong out"])
def test_the_result_of_another_table_is_refused_as_the_previous_one(data):
    run(write_csv("other.csv", people(80, seed=2)[0]), out="other")
    run(write_csv("t.csv", people(40)[0]))
    before = tables()
    with pytest.raises(Mistake, match="would lose them"):
        run(data, previous="other")
    assert tables() == before
    Path("out/entities.parquet").unlink()
    run(data, previous="other")


def test_a_second_frame_in_the_same_directory_costs_the_first_no_id():
    first, second = (pl.DataFrame(people(30, seed)[0], HEADER, orient="row") for seed in (1, 2))
    before = wash(first, **CLASSIC).links
    wash(second, **CLASSIC)
    assert "(100%) are gone" in Path("data-washed/report.html").read_text()
    assert wash(first, **CLASSIC).links.equals(before)


def test_a_record_returns_under_another_id_in_a_file_with_another_column():
    run(month(a=ADA))
    ada = entities()["a"]
    run(month())
    rows = [[*row, "gold"] for row in (*people(60)[0], ["z", *ADA])]
    run(write_csv("t.csv", rows, [*HEADER, "card"]))
    assert entities()["z"] == ada


def test_ids_return_after_a_wrong_file_that_has_one_of_the_columns():
    run(month())
    before = entities()
    towns = [[f"q{n}", row[3]] for n, row in enumerate(people(60)[0][::-1])]
    run(write_csv("t.csv", towns, ["id", "town"]))
    run(month())
    assert entities() == before


def test_a_record_returns_as_it_was_before_an_edit():
    run(month(a=ADA))
    ada = entities()["a"]
    for rows in ({"a": ["Ada Lovelase", *ADA[1:]]}, {}, {"z": ADA}):
        run(month(**rows))
    assert entities()["z"] == ada


def test_trials_that_merge_and_split_cost_no_id():
    seen = {}
    month()
    for threshold in (0.77, 0.3, 0.99, 0.77, 0.99, 0.3, 0.77):
        run(threshold=threshold)
        assert entities() == seen.setdefault(threshold, entities())
    assert len({len({*one.values()}) for one in seen.values()}) == 3


def test_merged_entities_part_with_their_own_ids_though_the_smaller_has_grown():
    run(month(a1=ADA, a2=ADA, t1=ALAN))
    before = entities()
    run(verdicts=verdicts(["a1", "t1", "same"]))
    run(month(a1=ADA, a2=ADA, t1=ALAN, t2=ALAN, t3=ALAN))
    assert entities()["t3"] == before["a1"]
    run(verdicts=verdicts(["a1", "t1", "different"]))
    assert (entities()["a2"], entities()["t3"]) == (before["a2"], before["t1"])


def test_a_merged_entity_keeps_its_id_when_its_first_owners_leave():
    run(month(a1=ADA, a2=ADA, t1=ALAN))
    ada = entities()["a1"]
    run(verdicts=verdicts(["a1", "t1", "same"]))
    run(month(t1=ALAN))
    assert entities()["t1"] == ada


def test_an_id_that_passes_to_a_new_tenant_carries_nothing_over():
    link(month(a=ADA, b=ALAN), out="out", verdicts=verdicts(["a", "b", "same"]))
    before = entities()
    link(month(a=ADA, b=[GRACE[0], *ALAN[1:3], GRACE[3]]), out="out", threshold=0.1)
    assert entities()["b"] not in before.values()
    assert summary()["verdicts"]["applied"] == 0


def test_new_tenants_in_many_flats_do_not_make_the_name_a_column_that_always_changes():
    homes = {row[2]: row for row in people(400)[0] if all(row)}
    flats = [[f"f{n}", *row[1:4], f"N{1000 + n}"] for n, row in enumerate(homes.values())][:90]
    header, tenants = [*HEADER[:4], "postcode"], people(400, seed=2)[0]
    run(write_csv("t.csv", flats, header), threshold=0.9)
    before = entities()
    for flat, name in zip(flats[:30], sorted({row[1] for row in tenants} - {""}), strict=False):
        flat[1] = f"{name} Ng Wu"
    run(write_csv("t.csv", flats, header), comparator="cosine", threshold=0.9)
    assert [record for record in before if entities()[record] != before[record]] == sorted(
        flat[0] for flat in flats[:30]
    )


@pytest.mark.parametrize("first_column", [0, 1], ids=["renumbered", "no ids"])
def test_an_edited_record_is_found_without_its_id(first_column):
    def table(*first):
        rows = [*first, *(row[1:] for row in people(60)[0])]
        numbered = [[n, *row][first_column:] for n, row in enumerate(rows, start=1)]
        return write_csv("t.csv", numbered, HEADER[first_column:])

    link(table(ADA, ALAN), out="out", verdicts=verdicts([1, 2, "same"]))
    before = entities()["1"]
    link(table(GRACE, [*ADA[:3], "555-0101"], ["Alan M Turing", *ALAN[1:]]), out="out")
    assert (entities()["2"], entities()["3"]) == (before, before)


def test_a_sparse_record_that_is_filled_in_keeps_its_entity():
    def table(name):
        rows = [[name, "", "Qarth", ""], *(row[1:] for row in people(60)[0])]
        return write_csv("t.csv", rows, HEADER[1:])

    link(table("Zyxwell"), out="out")
    before = entities()["1"]
    link(table("Hubert Zyxwell"), out="out")
    assert entities()["1"] == before


def test_every_step_can_go_to_a_worker_and_gives_one_answer_in_any_parts(monkeypatch):
    def months(out, parts):
        rows = [[*row, f"{n}.00"] for n, row in enumerate(people(80)[0])]
        later = [[f"p{n}", *row[1:4], row[4] + "0" * (n < 5), n] for n, row in enumerate(rows[9:])]
        run(write_csv("t.csv", rows[:40], [*HEADER, "balance"]), out=f"{out} before")
        older = {"previous": f"{out} before"}
        for table, more in ((rows, {"verdicts": given}), (later, {}), (later, older), (rows, {})):
            run(write_csv("t.csv", table, [*HEADER, "balance"]), out=out, parts=parts, **more)
            yield tables(out), summary(out)["verdicts"]

    def compute_a_copy(engine, outputs, progress):
        rows, sinks = zip(*outputs, strict=True)
        copies = cloudpickle.loads(cloudpickle.dumps(rows))
        compute(engine, list(zip(copies, sinks, strict=True)), progress)

    given, compute = verdicts(["p0", "p10", "same"], ["p11", "p30", "same"]), LocalEngine.run
    expected = list(months("one", 1))
    monkeypatch.setattr(LocalEngine, "run", compute_a_copy)
    assert list(months("three", 3)) == expected
    assert [reported["applied"] for _, reported in expected] == [2, 1, 1, 2]


def readable(path):
    """A file's text, uncompressed, with that of a workbook's keys."""
    if path.suffix == ".parquet":
        return f"{pq.read_table(path).to_pylist()} {pq.read_metadata(path).metadata}"
    if path.suffix == ".xlsx":
        rows = list(openpyxl.load_workbook(path).active.values)
        keys = [key[1:].replace("0", "=") for row in rows[1:] for key in row[5:7] if key]
        return f"{rows} {[base64.b32decode(key) for key in keys]}"
    return path.read_bytes().decode("latin-1")


@pytest.mark.parametrize("task", [wash, link])
def test_erasing_a_person_from_the_input_erases_them_from_all_that_we_write(task):
    def holders():
        files = (path for path in Path("out").rglob("*") if path.is_file())
        return [path for path in files if "turing" in readable(path).lower()]

    both = {"a": ADA, "turing@example.org": ALAN}
    wash(month(**both), out="out", verdicts=verdicts([*both, "same"]), **CLASSIC)
    assert holders()
    task(month(a=ADA), out="out", **CLASSIC)
    assert holders() == []
    run(month(**both))
    assert together(*both)


def test_a_folder_of_queries_forgets_an_erased_person_too():
    def holders(rows):
        list(query(write_csv("t.csv", rows), "SELECT * FROM t ORDER BY 2", out="out"))
        files = filter(Path.is_file, Path("out").rglob("*"))
        return [path for path in files if "lovelace" in readable(path).lower()]

    rows = people(30)[0]
    assert holders([["a", *ADA], *rows])
    assert holders(rows) == []


def test_fingerprints_are_salted_for_each_folder_and_never_change():
    for out in ("one", "other"):
        run(month(a=ADA), out=out)
        run(month(), out=out)
    one, other = (pl.read_parquet(f"{out}/entities.parquet")[-1] for out in ("one", "other"))
    assert one["fingerprints"].to_list() != other["fingerprints"].to_list()
    record = pl.DataFrame({"id": ["a"], "text": ["Bath\x1f\x1fAda"]})
    assert record.select(fingerprints_of("salt")).item() == {
        "content": 8654243177125646190,
        "with_id": 620394882801057509,
    }


@pytest.fixture
def asked():
    """The first pair in out/review.xlsx."""
    wash(month(), out="out", **CLASSIC)
    return next(openpyxl.load_workbook("out/review.xlsx").active.iter_rows(2, 2, 4, 5, True))


def decide(workbook, pair, verdict):
    answer(workbook, lambda left, right, _: verdict if (left, right) == pair else None)
    return workbook


def test_an_old_workbook_undoes_nothing_even_renamed_and_with_more_answers(asked):
    run(verdicts=decide("out/review.xlsx", asked, "same"))
    run(verdicts=verdicts([*asked, "different"]))
    pair = "{!r} and {!r}".format(*asked)
    assert f"replaced: {pair}, from same (review.xlsx) to different (v.csv)." in notes()

    run(verdicts="out/review.xlsx")
    assert not together(*asked)
    assert f"later verdicts stand: {pair}, different (v.csv)." in notes()

    book = openpyxl.load_workbook("out/review.xlsx")
    book.active["A3"] = "same"
    book.save("final.xlsx")
    run(verdicts="final.xlsx")
    assert not together(*asked)
    assert together(book.active["D3"].value, book.active["E3"].value)


def test_a_verdict_is_changed_back_by_editing_its_file_or_by_a_new_one(asked):
    workbook = decide(shutil.copy("out/review.xlsx", "mine.xlsx"), asked, "different")
    for verdict in ("same", "different", "same"):
        run(verdicts=verdicts([*asked, verdict]))
        assert together(*asked) == (verdict == "same")
    run(verdicts=workbook)
    run(verdicts="v.csv")
    assert not together(*asked)
    run(verdicts=shutil.copy("v.csv", "again.csv"))
    assert together(*asked)


def test_an_old_workbook_neither_withdraws_a_verdict_nor_brings_one_back(asked):
    run(verdicts=decide(shutil.copy("out/review.xlsx", "old.xlsx"), asked, "unsure"))
    run(verdicts=verdicts([*asked, "same"]))
    run(verdicts="old.xlsx")
    assert summary()["verdicts"]["applied"] == 1
    run(verdicts=write_csv("no.csv", [[*asked, "unsure"]], ["left", "right", "verdict"]))
    run(verdicts="v.csv")
    assert summary()["verdicts"]["applied"] == 0


def test_a_folder_of_format_1_opens_whole():
    """Release 0.1.0 wrote it: January, two answers in review.xlsx, more.csv, and then February.

    more.csv calls C001 and C067 the same, and February lacks C067.
    """
    zipfile.ZipFile(ROOT / "tests/format-1.zip").extractall()
    assert summary()["format"] == 1
    before, groups, filled_in = entities(), clusters(), Path("out/review.xlsx").read_bytes()
    shutil.copy("out/review-2.xlsx", "unanswered.xlsx")

    wash(config="out/settings.yaml", data="february.csv", out="out")
    assert summary()["format"] == 2
    assert summary()["verdicts"] == {"applied": 2, "not_applied": [["C001", "(gone)"]]}
    assert together("C249", "C300")
    assert together("C044", "C073")
    unchanged = [record for group in groups & clusters() for record in group]
    assert len(unchanged) > 0.9 * len(before)
    assert [record for record in unchanged if entities()[record] != before[record]] == []
    assert Path("out/review.xlsx").read_bytes() == filled_in
    assert not list(Path("out").glob("*-edited*"))
    assert "C067" not in readable(Path("out/entities.parquet"))

    link("february.csv", out="out", verdicts=verdicts(["C249", "C300", "different"]))
    link("january.csv", out="out", verdicts="out/review.xlsx")
    assert not together("C249", "C300")
    assert together("C001", "C067")

    pair = next(openpyxl.load_workbook("unanswered.xlsx").active.iter_rows(2, 2, 4, 5, True))
    link("february.csv", out="out", verdicts=decide("unanswered.xlsx", pair, "same"))
    assert together(*pair)


def test_a_result_that_keeps_each_records_text_opens():
    """Format 2 may have `text` beside `cells`, in place of the `fields` that make it."""
    run(write_csv("t.csv", people(60)[0]))
    file = "out/entities.parquet"
    texts = pl.concat(read_previous_run(Location.of("out")).rows().tables())["text"]
    metadata = pq.read_metadata(file).metadata
    about = json.loads(metadata[b"data-washing-machine"])
    del about["fields"]
    rows = pq.read_table(file).append_column("text", texts.to_arrow())
    pq.write_table(rows.replace_schema_metadata({"data-washing-machine": json.dumps(about)}), file)
    assert pl.concat(read_previous_run(Location.of("out")).rows().tables())["text"].equals(texts)
