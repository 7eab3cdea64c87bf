"""The default method's compiled and clever parts, against plain versions."""

import math
from collections import Counter
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dwm_comparators.calibrated import alignment, amounts, arithmetic
from dwm_comparators.calibrated.packing import pack
from dwm_comparators.calibrated.profile import Profile
from dwm_plugins.blockers import search
from dwm_plugins.closures.average import average_link


def packed(left, right):
    """Two records, each a list of cells."""
    rows = [
        (record, "ab"[column], word)
        for record, cells in enumerate((left, right))
        for column, cell in enumerate(cells)
        for word in cell.split()
    ]
    schema = {"record": pl.UInt32, "column": pl.Enum(["a", "b"]), "text": pl.String}
    tokens = pl.DataFrame(rows, schema, orient="row")
    tokens = tokens.with_columns(token=pl.col("text").hash(), frequency=pl.len().over("text"))
    return pack(
        SimpleNamespace(tokens=tokens, members=pl.Series([0, 1], dtype=pl.UInt32)), Profile.blank(2)
    )


@pytest.mark.parametrize(
    ("one", "other", "credit"),
    [
        ("smith", "smith", 1),
        ("smith", "smtih", 0.85),
        ("lindqvist", "lindkwist", 0.65),
        ("smith", "jones", 0),
        ("maryann", "mary ann", 1),
        ("j", "john", 0.5),
        ("rd", "road", 0.55),
        ("ln22a650", "ln22a650r1fx", 0.65),
        ("94103", "94108", 0.6),
        ("123", "124", 0),
        ("19710309", "19710903", 0.9),
        ("51.45°", "51.46°", 0.9),
        ("51.45°", "52.45°", 0),
        ("29.99", "30", 0.7),
    ],
)
def test_the_credit_for_each_kind_of_likeness(one, other, credit):
    for left, right in ((one, other), (other, one)):
        assert alignment.similarities(*packed([left], [right]))[0] == pytest.approx(credit)


def test_agreement_conflict_and_blanks_are_told_apart():
    sums = alignment.evidence(*packed(["ada byron", "london"], ["ada smith", ""]), 1)[0, 0]
    assert sums[amounts.AGREED_COUNT] == sums[amounts.CONFLICT_COUNT] == 1
    assert sums[amounts.UNOPPOSED] == pytest.approx(1)
    moved = alignment.evidence(*packed(["ada", "byron"], ["byron", "ada"]), 1)[0, 0]
    assert (moved[amounts.AGREED_COUNT], moved[amounts.CONFLICT]) == (2, 0)


cells = st.lists(
    st.lists(st.text("ab1", min_size=1, max_size=6), max_size=4).map(" ".join),
    min_size=2,
    max_size=2,
)


@given(cells, cells)
def test_alignment_is_symmetric(left, right):
    forwards, backwards = (
        alignment.similarities(*packed(*pair)) for pair in ((left, right), (right, left))
    )
    assert 0 <= forwards[0] == pytest.approx(backwards[0])
    assert forwards[0] <= 1


def test_sums_agree_with_numpy_and_ignore_the_batch():
    chance = np.random.default_rng(1)
    inputs, weights, evidence = (
        chance.standard_normal(s, np.float32) for s in ((37, 50), (50, 19), (9, 50, 4))
    )
    assert arithmetic.product(inputs, weights) == pytest.approx(inputs @ weights, abs=1e-4)
    assert (
        arithmetic.product(inputs[5:6], weights) == arithmetic.product(inputs, weights)[5]
    ).all()
    expected = np.einsum("pfa,fc->pca", evidence, weights)
    assert arithmetic.pooled(evidence, weights) == pytest.approx(expected, abs=1e-4)


@given(st.lists(st.sets(st.integers(0, 12), min_size=1), min_size=2, max_size=9))
def test_the_search_finds_the_nearest(records):
    """Here every record is within the budget, so the search must be exact."""
    rows = [(record, key) for record, keys in enumerate(records) for key in sorted(keys)]
    sizes, listed = Counter(key for _, key in rows), sorted(rows, key=lambda row: row[1])

    def columns(entries):
        record = np.array([record for record, _ in entries], np.uint32)
        mass = np.array([len(records[one]) for one in record], np.float32)
        return search.Keys(record, np.ones_like(mass), mass, record.astype(np.uint64))

    def closeness(one, other):
        shared = sum(
            math.log(1 + (len(records) + 300) / sizes[key]) for key in records[one] & records[other]
        )
        return shared / math.sqrt(len(records[one]) * len(records[other]))

    keys = [key for _, key in listed]
    starts, ends = (
        np.searchsorted(keys, [key for _, key in rows], side) for side in ("left", "right")
    )
    left, right = search.nearest(columns(rows), columns(listed), starts, ends, len(records), 2, 600)
    for record in range(len(records)):
        expected = sorted(
            (closeness(record, other) for other in range(len(records)) if other != record),
            reverse=True,
        )
        found = [closeness(record, other) for other in right[left == record]]
        assert found[:2] == pytest.approx([value for value in expected if value][:2])


def plain_average_link(scores, least, expected, rivals):
    clusters = [{record} for record in {record for pair in scores for record in pair}]

    def mean(one, other):
        between = [score for (a, b), score in scores.items() if {a, b} & one and {a, b} & other]
        labels = [rivals[record] for record in one | other if record in rivals]
        fewer, more = sorted((len(one), len(other)))
        allowed = len(set(labels)) == len(labels)
        return allowed * sum(between) / max(len(between), fewer * min(more, expected))

    while (
        len(clusters) > 1
        and mean(*(best := max(combinations(clusters, 2), key=lambda two: mean(*two)))) >= least
    ):
        clusters = [cluster for cluster in clusters if cluster not in best] + [best[0] | best[1]]
    return clusters


@pytest.mark.parametrize("seed", range(40))
def test_average_link_agrees_with_the_plain_version(seed):
    chance = np.random.default_rng(seed)
    scores = {
        pair: chance.random() ** 0.5
        for pair in combinations(range(12), 2)
        if chance.random() < 0.45
    }
    rivals = {record: int(chance.integers(4)) for record in range(12) if chance.random() < 0.3}
    found = average_link([(*pair, score) for pair, score in scores.items()], 0.4, 2, rivals)
    assert sorted(map(sorted, found)) == sorted(
        map(sorted, plain_average_link(scores, 0.4, 2, rivals))
    )


def test_one_link_does_not_chain_two_groups():
    pairs = [(a, b, 0.99) for group in (range(4), range(4, 8)) for a, b in combinations(group, 2)]
    found = average_link([*pairs, (3, 4, 0.95)], 0.5, 3, {})
    assert sorted(map(sorted, found)) == [[0, 1, 2, 3], [4, 5, 6, 7]]
