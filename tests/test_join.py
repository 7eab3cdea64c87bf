"""The similarity join finds exactly the pairs that comparing all of them would."""

import csv
import math
from itertools import combinations
from pathlib import Path

import polars as pl
import pytest
from helpers import fails, succeeds
from hypothesis import given, settings
from hypothesis import strategies as st
from people import write_csv
from rapidfuzz.distance import Levenshtein

from dwm_plugins.blockers.join.plugin import JoinSettings, SimilarityJoin
from pipeline.protocols.outcomes import InputTable
from pipeline.protocols.work import Work

SETS = {
    "jaccard": lambda a, b: len(a & b) / len(a | b),
    "cosine": lambda a, b: len(a & b) / math.sqrt(len(a) * len(b)),
    "dice": lambda a, b: 2 * len(a & b) / (len(a) + len(b)),
}


def joined(work, texts, **settings):
    table = pl.DataFrame({"text": texts}, {"text": pl.String}).select(cells=pl.struct("text"))
    records = work.load([table[:2], table[2:]]).numbered("record")
    work = Work(work.engine, work.folder, 2, inputs={"records": InputTable(records, ["text"])})
    found = work.collect(SimilarityJoin(JoinSettings(column="text", **settings)).join(work))
    assert not found["left", "right"].is_duplicated().any()
    return {(left, right): score for left, right, score in found.rows()}


def filled_pairs(texts):
    filled = [(number, text) for number, text in enumerate(texts) if text.strip()]
    return [((m, n), a, b) for (m, a), (n, b) in combinations(filled, 2)]


@settings(max_examples=80)
@given(
    st.lists(
        st.text("ab", max_size=12) | st.text("aA é王🙂\0", max_size=5), min_size=8, max_size=40
    ),
    st.integers(0, 4),
    st.booleans(),
    st.booleans(),
)
def test_edit_distance(work, texts, most, merge, filtered):
    distances = {pair: Levenshtein.distance(a, b) for pair, a, b in filled_pairs(texts)}
    expected = {pair: distance for pair, distance in distances.items() if distance <= most}
    assert joined(work, texts, threshold=most, merge_keys=merge, filter_units=filtered) == expected


@settings(max_examples=80)
@given(
    st.lists(
        st.lists(st.sampled_from([*"abcdefghiA", "王", "é,"]), max_size=12).map(" ".join),
        min_size=8,
        max_size=40,
    ),
    st.sampled_from(list(SETS)),
    st.sampled_from([0.05, 0.3, 1 / 3, 0.5, 0.6, 0.75, 0.8, 1]),
)
def test_word_sets(work, texts, measure, least):
    scores = {
        pair: SETS[measure]({*a.lower().split()}, {*b.lower().split()})
        for pair, a, b in filled_pairs(texts)
    }
    expected = {pair: score for pair, score in scores.items() if score >= least - 1e-9}
    assert joined(work, texts, measure=measure, threshold=least) == pytest.approx(expected)


def pairs(out):
    return list(csv.reader(Path(out, "pairs.csv").read_text().splitlines()))


def test_in_one_file_and_between_two():
    write_csv("a.csv", [[1, "Smith"], [2, "Smyth"], [3, ""], [4, "Jones"]], ["id", "name"])
    write_csv("b.csv", [[1, "Smithe"], [2, ""], [3, "Smithy"]], ["id", "surname"])
    succeeds("Join", "--data", "a.csv", "--column", "name", "--measure", "edit", "--threshold", 2)
    assert pairs("a-joined") == [["left", "right", "score"], ["1", "2", "1"]]
    succeeds("Join", "--data", "a.csv,b.csv", "--column", "name,surname", "--threshold", 1)
    assert pairs("a-joined")[1:] == [["a:1", "b:1", "1"], ["a:1", "b:3", "1"]]


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        ("--column nmae", "no column 'nmae' to use. Did you mean 'name'?"),
        ("--measure jacard", "measure of the blocker 'join' cannot be 'jacard'"),
        ("--threshold 0.8", "the threshold is a whole number, not 0.8"),
        ("--measure dice --threshold 2", "the threshold is above 0 and at most 1, not 2"),
    ],
)
def test_mistakes(table, flags, saying):
    assert saying in fails("Join", "--data", table, *flags.split())
    assert not Path("people-joined").exists()
