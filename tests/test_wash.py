"""The main job, from the command line and from Python."""

import datetime
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import yaml
from helpers import AFTER_CLOSE, CLASSIC, ROOT, clusters, links, redone, succeeds, summary
from people import HEADER, people, write_csv

from pipeline import link, wash

EXAMPLE = ROOT / "examples/customers.csv"
STRICT = {
    **CLASSIC,
    "judge": {"epsilon": 0.7},
}  # rejects clusters, so that there are several rounds


def test_the_example_is_washed_correctly():
    run = succeeds("Wash", "--data", EXAMPLE, "--truth", ROOT / "examples/customers-truth.csv")
    assert run.stdout.splitlines() == [
        "Records   20, with ids from the column 'id'",
        "Entity    person",
        "Roles     name=person_name, street=street, town=town, phone=phone, born=birth_date",
        "Clusters  12, 6 of them with more than one record",
        "Cleaned   3 cells corrected, 21 pairs to review",
        "Metrics   precision 1.0000, recall 1.0000, F1 1.0000",
        "Reused    nothing",
        "Results   customers-washed",
    ]
    assert "Compare (calibrated)" in run.stderr
    assert "\x1b" not in run.stderr
    found = links("customers-washed")
    assert (
        Path("customers-washed/links.csv").read_text().startswith("id,cluster,confidence,entity\n")
    )
    assert [row["id"] for row in found if row["cluster"] == "C01"] == ["C01", "C04", "C10"]
    assert summary("customers-washed")["cluster_sizes"] == {"1": 6, "2": 4, "3": 2}


def test_confidence_is_the_best_score_or_its_complement():
    rows = [["a", "one two abcd"], ["b", "one two abcx"], ["c", "one two zzzzzz"], ["d", "other"]]
    result = link(write_csv("t.csv", rows, ["id", "text"]), judge={"epsilon": 0.1}, **CLASSIC)
    assert result.links.drop("entity").rows() == [
        ("a", "a", 0.9167),
        ("b", "a", 0.9167),
        ("c", "c", 0.3333),
        ("d", "d", 1),
    ]


@pytest.mark.parametrize("header", [HEADER, HEADER[1:]], ids=["ids", "no ids"])
def test_one_answer_for_any_parts_and_memory(header):
    write_csv("t.csv", [row[-len(header) :] for row in people(400)[0]], header)
    runs = [{"parts": 1}, {"parts": 2}, {"parts": 7}, {"parts": 3, "memory": "1MB"}]
    results = [link("t.csv", out=f"out{n}", **STRICT, **run) for n, run in enumerate(runs)]
    assert len(results[0].summary["rounds"]) > 2
    assert results[0].summary["clusters"] < 350
    assert len({Path(result.out, "links.csv").read_bytes() for result in results}) == 1


@pytest.mark.slow
def test_one_answer_for_any_workers_cores_and_hash_seed(table):
    succeeds(
        "Wash",
        "--data",
        table,
        "--out",
        "a",
        env={"PYTHONHASHSEED": "1", "POLARS_MAX_THREADS": "1"},
    )
    succeeds(
        "Wash",
        "--data",
        table,
        "--out",
        "b",
        "--workers",
        2,
        "--parts",
        4,
        env={"PYTHONHASHSEED": "2"},
    )
    assert links("a") == links("b")


def test_row_order_changes_nothing():
    rows, _ = people(300)
    link(write_csv("a.csv", rows), out="a", **STRICT)
    link(write_csv("b.csv", random.Random(1).sample(rows, len(rows))), out="b", **STRICT)
    assert links("a") == links("b")


def test_row_numbers_are_only_labels():
    rows = [row[1:] for row in people(300)[0]]
    found = []
    for order in (rows, rows[::-1]):
        # This comparator is not symmetric, so it would notice which record comes first.
        link(write_csv("t.csv", order, HEADER[1:]), out="out", comparator="monge-elkan", **CLASSIC)
        found.append(sorted(sorted(order[int(n) - 1] for n in cluster) for cluster in clusters()))
        assert [row["id"] for row in links()] == [str(n) for n in range(1, 301)]
        assert {row["cluster"] for row in links()} == {min(c, key=int) for c in clusters()}
    assert found[0] == found[1]


def test_ids_come_back_as_given():
    ids = ["007", "7", "7.0", "NA", "null", "x,1", 'q"', " a", "a", "A", "é", "-1", "two\nlines"]
    wash(
        write_csv("t.csv", [[i, "Ada Byron Lovelace"] for i in ids], ["RecID", "name"]),
        out="out",
        **CLASSIC,
    )
    assert [(row["id"], row["cluster"]) for row in links()] == [(i, " a") for i in sorted(ids)]


def test_only_listed_names_are_taken_for_ids():
    result = link(write_csv("t.csv", [["x", "Ada"], ["x", "Bo"]], ["tax_id", "name"]))
    assert result.links["id"].to_list() == ["1", "2"]
    assert result.summary["evidence_columns"] == ["tax_id", "name"]


def test_ids_sources_and_ignored_columns_are_no_evidence():
    rows = [
        [f"same words {n}", "same origin", "same remark", name]
        for n, name in enumerate(["Ada", "Bo"])
    ]
    write_csv("t.csv", rows, ["key", "from", "note", "name"])
    result = link("t.csv", id_column="key", source_column="from", ignore_columns="note")
    assert result.summary["candidates"] == 0
    assert result.links["cluster"].to_list() == [
        "same origin:same words 0",
        "same origin:same words 1",
    ]


def test_several_files_are_several_sources():
    write_csv(
        "crm.csv", [["1", "Ada Byron Lovelace"], ["2", "Alan Mathison Turing"]], ["id", "name"]
    )
    write_csv("billing.csv", [["Turing", "Alan Mathison", "1"]], ["last", "first", "ID"])
    write_csv("truth.csv", [["a", "crm:1"], ["t", "2"], ["t", "billing:1"]], ["Entity", "ID"])
    for data in ("crm.csv,billing.csv", "[bc]*.csv"):
        result = wash(data, out="out", truth="truth.csv", **CLASSIC)
        assert result.links.drop("confidence", "entity").rows() == [
            ("1", "billing:1", "billing"),
            ("1", "crm:1", "crm"),
            ("2", "billing:1", "crm"),
        ]
        assert result.summary["metrics"]["right_pairs"] == 1


def test_a_folder_of_parts_is_one_source(table):
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    for number, part in enumerate(pl.read_csv(table, infer_schema=False).iter_slices(120)):
        part.write_parquet(f"parts/part-{number}-{'abc'[number]}.parquet")
    assert link("parts").links.equals(link(table).links)


def test_a_table_in_a_folder_is_read_though_its_name_starts_with_an_underscore():
    Path("years/_temporary").mkdir(parents=True)
    for marker in ("_SUCCESS", "_committed_123", ".2024.csv.crc", "Thumbs.db"):
        Path("years", marker).write_text("no,table\n")
    for name in ("2023", "2024", "_2025"):
        Path(f"years/{name}.csv").write_text(f"id,name\n{name}a,Ann Lee\n{name}b,Bo Ray\n")
    ids = ["2023a", "2023b", "2024a", "2024b", "_2025a", "_2025b"]
    assert sorted(link("years").links["id"]) == ids


def test_a_header_alone_gives_an_empty_result():
    succeeds("Wash", "--data", write_csv("t.csv", []), "--out", "out", "--parts", 3)
    assert Path("out/links.csv").read_text() == "id,cluster,confidence,entity\n"
    assert (summary()["records"], summary()["clusters"]) == (0, 0)


@pytest.mark.parametrize(
    "load",
    [
        lambda path: pd.read_csv(path),
        lambda path: pd.read_csv(path, index_col="id"),
        lambda path: pl.read_csv(path),
        lambda path: pl.read_csv(path).to_arrow(),
    ],
)
def test_a_data_frame_gives_what_its_file_gives(table, load):
    assert wash(load(table), out="a").links.equals(wash(table, out="b").links)
    wash(load(table), out="a")
    assert redone("a") == set()


def test_typed_cells_are_read_as_they_would_be_written():
    typed = {"id": [1.0, 2.0], "zip": [94103.0, None], "seen": [datetime.datetime(2020, 1, 2)] * 2}
    frame = pd.DataFrame({**typed, "mixed": ["x", 5]})
    wash(frame, out="out", link_index="tokens", **CLASSIC)
    assert Path("out/data-LinkIndex.txt").read_text().splitlines()[1:] == [
        "1, 1, 94103 2020 01 02 X",
        "2, 2, 2020 01 02 5",
    ]


def test_settings_yaml_repeats_the_run_from_anywhere(table, monkeypatch):
    wash(table, out="out", method="classic", threshold=0.8, blocker={"beta": 9}, truth="truth.csv")
    written = yaml.safe_load(Path("out/settings.yaml").read_text())
    assert (written["id_column"], written["blocker"]["beta"], written["comparator"]["sigma"]) == (
        "id",
        9,
        850,
    )
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    succeeds("Wash", "--config", "../out/settings.yaml", "--out", "again")
    for name in ("links.csv", "settings.yaml"):
        assert Path("again", name).read_bytes() == Path("../out", name).read_bytes()


def test_flags_win_over_the_config_and_shared_settings_carry_over(table):
    config = {
        "method": "classic",
        "threshold": 0.6,
        "comparator": {"name": "matrix", "sigma": 40, "exact_numbers": True},
    }
    Path("c.yaml").write_text(yaml.safe_dump(config))
    flags = ["--threshold", 0.9, "--comparator", "cosine", "--settings", "blocker: {beta: 7}"]
    succeeds("Link", "--data", table, "--config", "c.yaml", "--out", "out", *flags)
    used = yaml.safe_load(Path("out/settings.yaml").read_text())
    assert (used["threshold"], used["blocker"]["beta"]) == (0.9, 7)
    assert (used["comparator"]["name"], used["comparator"]["sigma"]) == ("cosine", 40)


def test_metrics_leave_out_records_that_the_truth_lacks():
    names = ["Ada Byron Lovelace"] * 3 + [
        "Alan Mathison Turing",
        "Someone Else Entirely",
        "Unlisted",
    ]
    write_csv("t.csv", zip("abcdef", names, strict=True), ["id", "name"])
    write_csv("truth.csv", zip("abcdez", "112331", strict=True), ["id", "entity"])
    result = link("t.csv", truth="truth.csv", parts=2, **CLASSIC).summary
    pairs = {"linked_pairs": 3, "true_pairs": 2, "right_pairs": 1}
    b_cubed = {"precision": 0.7333, "recall": 0.8, "f1": 0.7652}
    blocking = {"pair_completeness": 0.5, "reduction_ratio": 0.8}
    pairwise = {"precision": 0.3333, "recall": 0.5, "f1": 0.4}
    assert result["metrics"] == {**pairwise, **pairs, "b_cubed": b_cubed, **blocking}
    assert "1 records" in result["notes"][0]


def test_hugging_face_tokenizers_is_not_shadowed():
    Path("site/tokenizers").mkdir(parents=True)
    Path("site/tokenizers/__init__.py").write_text("THEIRS = True")
    site = str(Path("site").resolve())
    code = f"import sys; sys.path.append({site!r}); from tokenizers import THEIRS"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_a_moved_result_folder_is_still_reused(table):
    wash(table, out="out", **CLASSIC)
    shutil.move("out", "moved")
    wash(table, out="moved", method="classic", threshold=0.9)
    assert redone("moved") == {"Close", "Weigh", *AFTER_CLOSE}


def test_rows_of_a_source_that_spans_files_get_distinct_numbers():
    for file, names in (("a.csv", ["Ada", "Bo"]), ("b.csv", ["Cy", "Di"])):
        write_csv(file, [[name, "crm"] for name in names], ["name", "from"])
    result = link("a.csv,b.csv", source_column="from")
    assert result.links["cluster"].to_list() == ["crm:1", "crm:2", "crm:3", "crm:4"]


def test_a_method_is_weaker_than_a_config_unless_that_is_for_another_method(table):
    for config, expected in [("threshold: 0.95", 0.95), ("{method: auto, threshold: 0.95}", 0.77)]:
        Path("c.yaml").write_text(config)
        result = link(table, config="c.yaml", method="classic", closure="transitive")
        assert result.summary["rounds"][0]["threshold"] == expected


def test_a_glob_does_not_match_its_own_results():
    shutil.copy(EXAMPLE, "customers.csv")
    for _ in range(2):
        assert link("*").summary["records"] == 20


def test_a_pandas_index_is_no_evidence(table):
    frame = pd.read_csv(table).sample(frac=1, random_state=1)
    frame.to_parquet("shuffled.parquet")
    assert link("shuffled.parquet").summary["evidence_columns"] == HEADER[1:]
    result = link(frame.set_index("id", drop=False), ignore_columns=frame.columns[1:2])
    assert result.summary["evidence_columns"] == HEADER[2:]


def test_settings_yaml_can_be_the_config_of_its_own_folder(table):
    link(table, out="out", spark={"conf": {"spark.sql.session.timeZone": "UTC"}})
    link(config="out/settings.yaml", out="out", threshold=0.9)
    assert "timeZone: UTC" in Path("out/settings.yaml").read_text()
