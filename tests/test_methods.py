"""Phonetic indexing, encoded linking and the bank pipeline."""

import csv
import dataclasses
import itertools
import random
from collections import Counter
from pathlib import Path

import networkx as nx
import openpyxl
import polars as pl
import pytest
from customers import customers, save
from helpers import ROOT, clusters, fails, killed_at, snapshot, succeeds, summary
from hypothesis import given, settings
from hypothesis import strategies as st
from people import write_csv

from dwm_plugins.closures import cliques
from dwm_plugins.encoders.filters import encoded_sample
from dwm_tokenizers.phonetic import Phonetic, PhoneticSettings
from pipeline import Mistake, link, wash
from pipeline.api import plugin_named
from pipeline.phases.matching.block import block
from pipeline.protocols.outcomes import InputTable, Saved

EXAMPLES = ROOT / "examples"
SECRET = "correct horse battery staple"


@pytest.mark.parametrize(
    ("recipe", "least"),
    [
        ("join", 0.85),
        ("phonetic", 0.95),
        ("predicate-1", 0.8),
        ("predicate-2", 0.7),
        ("bank", 0.85),
    ],
)
def test_recipes(recipe, least):
    data = save(Path("c.csv"), itertools.islice(customers(3), 400))
    result = wash(data, truth="c-truth.csv", config=EXAMPLES / f"{recipe}.yaml")
    assert result.summary["metrics"]["f1"] > least


@pytest.mark.parametrize(
    ("language", "alike", "unlike"),
    [
        ("english", "Smith Smyth|Catherine Kathryn|Knight Night", "Smith Jones|Ada Bo"),
        (
            "portuguese",
            "Thereza Teresa|Luiz Luís|Conceição Conseissao|Philippe Felipe|Walter Valter|"
            "Helena Elena|Christina Cristina|Geraldo Jeraldo|Chavier Xavier|Souza Sousa",
            "Maria Marta|Carla Sarla|Filho Filo",
        ),
    ],
)
def test_sounds(language, alike, unlike):
    def are_alike(words):
        cells = pl.DataFrame({"record": 0, "column": "name", "text": words.split()})
        return Phonetic(PhoneticSettings(language=language)).tokenize(cells)["text"].n_unique() == 1

    assert [words for words in alike.split("|") if not are_alike(words)] == []
    assert [words for words in unlike.split("|") if are_alike(words)] == []


def candidates(work, blocker, rows, parts, **settings):
    """For rows of the columns a and b, whose characters are their tokens."""
    table = pl.DataFrame(rows, {"a": pl.String, "b": pl.String}, orient="row").with_row_index(
        "record"
    )
    records = work.load([table.select(cells=pl.struct("a", "b"))]).numbered("record")
    tokens = work.load(
        [table.select("record", text=pl.col("a").str.split("")).explode("text").drop_nulls()]
    )
    inputs = {
        "records": InputTable(records, ["a", "b"]),
        "tokens": Saved(dataclasses.replace(tokens, key="record")),
    }
    work = dataclasses.replace(work, inputs=inputs, fixed_parts=parts)
    return set(
        pl.concat(block(work, plugin_named("blocker", blocker, **settings)).rows.tables()).rows()
    )


cell = st.sampled_from(["", "a", "ab", "b", "c", "d"])


@settings(max_examples=40)
@given(
    st.lists(st.tuples(cell, cell), max_size=30),
    st.integers(2, 5),
    st.integers(0, 9),
    st.sampled_from([1, 7]),
)
def test_windows_are_right_across_the_borders_of_parts(work, rows, window, largest, parts):
    expected = set()
    for key in (lambda row: row, lambda row: row[1:]):
        ordered = sorted((key(row), n) for n, row in enumerate(rows) if key(row)[0])
        for (i, (one, m)), (j, (other, n)) in itertools.combinations(enumerate(ordered), 2):
            if j - i < window or (j - i < largest and one[0] == other[0]):
                expected.add((min(m, n), max(m, n)))
    settings = {"passes": [["a", "b"], "b"], "window": window, "largest_window": largest}
    assert candidates(work, "sorted-neighbourhood", rows, parts, **settings) == expected


def test_the_top_records_share_the_most_terms(work):
    rows = [(text, "") for text in ("abcd", "abcx", "abyz", "yz", "q")]
    assert candidates(work, "shared-terms", rows, 2, top=1) == {(0, 1), (2, 3)}
    assert candidates(work, "shared-terms", rows, 2, top=3) == {(0, 1), (0, 2), (1, 2), (2, 3)}


def test_a_predicate(work):
    rows = [
        ("Ann Lee", "1971-03-09"),
        ("ANN Roe", "9.5.1980"),
        ("Ann Lee", "1990-12-01"),
        ("N/A", "1971-03-09"),
        ("n/a", "9 May 1971"),
    ]
    rule = {"all": [{"first": "a"}, {"any": [{"day": "b"}, {"year": "b"}]}]}
    assert candidates(work, "predicates", rows, 2, rule=rule) == {(0, 1)}


@pytest.mark.parametrize(
    ("settings", "saying"),
    [
        ({"blocker": {"name": "predicates", "rule": {"frist": "name"}}}, "Did you mean 'first'"),
        ({"blocker": {"name": "predicates", "rule": {"first": "nmae"}}}, "no column 'nmae'"),
        ({"blocker": {"name": "sorted-neighbourhood", "passes": ["twon"]}}, "no column 'twon'"),
        ({"comparator": {"name": "weighted-columns", "columns": {"twon": {}}}}, "no column 'twon'"),
        (
            {"comparator": {"name": "weighted-columns", "columns": {"town": {"measure": "jaro"}}}},
            "columns.town.measure .* cannot be 'jaro'",
        ),
        ({"comparator": "dice"}, "no column 'filter'"),
    ],
)
def test_mistakes(table, settings, saying):
    with pytest.raises(Mistake, match=saying):
        wash(table, **settings)


def test_weights_skip_what_is_missing_or_made_up_and_the_middle_goes_to_review():
    rows = [
        ["a", "4711", "Ada", "Bath"],
        ["b", "4711", "Ada", "York"],
        ["c", "X1", "Bo", "Leeds"],
        ["d", "X2", "Bo", "Leeds"],
        ["e", "0815", "Cy", ""],
        ["f", "0816", "Cy", "Hull"],
    ]
    columns = {
        "no": {"measure": "id", "weight": 2, "artificial": r"X\d"},
        "name": {"measure": "exact"},
        "town": {"measure": "exact"},
    }
    plugins = {
        "blocker": "sorted-neighbourhood",
        "comparator": {"name": "weighted-columns", "columns": columns},
    }
    data = write_csv("t.csv", rows, ["id", "no", "name", "town"])
    result = wash(data, out="out", threshold=0.8, pairs=True, **plugins)
    assert result.table("pairs").rows() == [("a", "b", 0.75), ("c", "d", 1.0)]
    assert clusters() == {*map(frozenset, ["a", "b", "cd", "e", "f"])}
    asked = [row[3:5] for row in openpyxl.load_workbook("out/review.xlsx").active.values][1:]
    doubtful, sampled = ("a", "b"), ("c", "d")
    assert asked == [doubtful, sampled]


@pytest.mark.parametrize("seed", range(30))
def test_cliques_agree_with_networkx(seed):
    graph = nx.gnp_random_graph(25, random.Random(seed).uniform(0.05, 0.7), seed)
    found = cliques.maximal_cliques({node: set(graph[node]) for node in graph})
    assert Counter(found) == Counter(map(frozenset, nx.find_cliques(graph)))


def split(edges):
    found = cliques.Cliques().split([(a, b, 0.9) for a, b in edges], 0.8)
    return sorted(sorted(cluster) for cluster in found if len(cluster) > 1)


def test_overlapping_cliques_merge_and_a_bridge_does_not():
    windows = [(a, b) for a, b in itertools.combinations(range(30), 2) if b - a < 5]
    assert split([*windows, (29, 40), (40, 41), (40, 42), (41, 42)]) == [
        list(range(30)),
        [40, 41, 42],
    ]


def test_a_graph_with_exponentially_many_cliques_is_closed_within_the_budget():
    graph = nx.complete_multipartite_graph(*[3] * 40)
    assert cliques.maximal_cliques({node: set(graph[node]) for node in graph}) == []
    assert split(graph.edges) == [list(range(120))]


def test_profile():
    rows = [
        [
            n,
            f"family {n // 2}",
            "fm"[n % 2],
            f"{n}7" if n % 4 else "12121212",
            "N/A" if n < 50 else "",
        ]
        for n in range(200)
    ]
    run = succeeds(
        "Profile", "--data", write_csv("t.csv", rows, ["id", "last", "sex", "no", "fax"])
    )
    found = {
        row["column"]: row
        for row in csv.DictReader(Path("t-washed/profile.csv").read_text().splitlines())
    }
    assert next(iter(found)) == "last"
    assert [found["last"][name] for name in ("filled", "distinct", "diversity")] == [
        "1.0000",
        "100",
        "0.9900",
    ]
    assert (found["fax"]["filled"], found["fax"]["fillers"]) == ("0.0000", "n/a (50)")
    assert (found["no"]["fillers"], found["sex"]["fillers"]) == ("12121212 (50)", "")
    assert "12121212" in run.stdout


def test_encoded_files_link_and_show_nothing():
    rows = list(itertools.islice(customers(copies=[2]), 400))
    save(Path("a.csv"), rows[::2], "a"), save(Path("b.csv"), rows[1::2], "b")
    Path("secret.txt").write_text(f"{SECRET}\r\n", "utf-8-sig")
    encode = ["Encode", "--columns", "first,last,mother,born,street,town", "--log-level", "DEBUG"]
    killed_at("filters.csv", *encode, "--data", "a.csv", "--secret-file", "secret.txt")
    assert not Path("a-encoded").exists()
    kept = snapshot("a-encoded.work")
    runs = [
        succeeds(*encode, "--data", "a.csv", "--secret-file", "secret.txt"),
        succeeds(*encode, "--data", "b.csv", env={"DWM_SECRET": SECRET}),
    ]
    assert [path.name for path in Path("a-encoded").rglob("*")] == ["filters.csv"]
    assert not list(Path().glob("*.work"))
    sent = Path("a-encoded/filters.csv").read_text().lower()
    assert [
        cell for row in rows for cell in row.typed if len(cell) > 5 and cell.lower() in sent
    ] == []
    said = [(run.stdout + run.stderr).encode() for run in runs]
    assert not any(b"battery" in content for content in [*said, *filter(None, kept.values())])

    pl.concat(map(pl.read_csv, ["a-truth.csv", "b-truth.csv"])).write_csv("truth.csv")
    linking = {"config": EXAMPLES / "encoded.yaml", "clean_sources": True, "out": "out"}
    wash("a-encoded,b-encoded", truth="truth.csv", **linking)
    assert summary()["metrics"]["f1"] > 0.95

    succeeds(*encode, "--data", "b.csv", env={"DWM_SECRET": SECRET.upper()})
    with pytest.raises(Mistake, match="different secrets"):
        wash("a-encoded,b-encoded", **linking)


@pytest.mark.parametrize(
    ("letters", "length"), [("abcdefghijklmnopqrstuvwxyz ", 400), ("0123456789", 150)]
)
def test_encoded_strangers_stay_apart_however_long_their_records(letters, length):
    chance = random.Random(0)
    texts = ["".join(chance.choices(letters, k=length)) for _ in range(60)]
    rows = [*enumerate(texts), ("copy", texts[0][:50] + texts[0][51:])]
    encoded = encoded_sample(
        pl.DataFrame([[str(n), text] for n, text in rows], ["id", "text"], orient="row")
    )
    found = link(encoded, config=EXAMPLES / "encoded.yaml").links
    assert found.filter(pl.col("id") != pl.col("cluster"))["id", "cluster"].rows() == [
        ("copy", "0")
    ]


def test_filters_are_as_private_as_their_input(table):
    Path(table).chmod(0o600)
    succeeds("Encode", "--data", table, "--columns", "name", env={"DWM_SECRET": SECRET})
    assert Path("people-encoded/filters.csv").stat().st_mode & 0o077 == 0


def test_encode_sends_a_patients_number_only_if_it_is_named_as_the_id():
    Path("t.csv").write_text("patient_id,name\n943476591,Ada Lovelace\n401023213,Alan Turing\n")
    for flags, ids in (([], [1, 2]), (["--id-column", "patient_id"], [943476591, 401023213])):
        command = ["Encode", "--data", "t.csv", "--columns", "name", *flags]
        succeeds(*command, env={"DWM_SECRET": SECRET})
        assert pl.read_csv("t-encoded/filters.csv")["id"].to_list() == ids


def test_encode_refuses_a_short_secret_and_a_folder_with_anything_else(table):
    command = ["Encode", "--data", table, "--columns", "name"]
    before = snapshot()
    assert "at least 16 characters" in fails(*command, env={"DWM_SECRET": "short"})
    assert "nothing but filters" in fails(*command, "--out", ".", env={"DWM_SECRET": SECRET})
    assert snapshot() == before
