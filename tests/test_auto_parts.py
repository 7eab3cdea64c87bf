"""The default method's compiled and clever parts, against plain versions."""

from itertools import combinations

import numpy as np
import plain
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from dwm_comparators.calibrated import arithmetic
from dwm_comparators.calibrated.features import pair_feature
from dwm_comparators.calibrated.features.neighbours import (
    NeighbourFeatures,
    by_rank,
    from_both_sides,
)
from dwm_comparators.calibrated.features.records import PackedRecords
from dwm_comparators.calibrated.features.table_model import (
    LINEAR_FEATURES,
    OTHER_FIELDS,
    TableModel,
)
from dwm_comparators.calibrated.scoring import cascade
from dwm_plugins.blockers.neighbours import index, person_keys, search, word_keys
from dwm_plugins.closures import merging
from dwm_tokenizers import scanning

ONE_FIELD = TableModel(2, [OTHER_FIELDS], coefficients=np.array([1, 2, 3, 4, 5]))


def token_table(records):
    rows = [
        (record, "ab"[token.column], token.text, token.frequency)
        for record, tokens in enumerate(plain.tokens_of(records))
        for token in tokens
    ]
    kinds = {
        "record": pl.UInt32,
        "column": pl.Enum(["a", "b"]),
        "text": str,
        "frequency": pl.UInt32,
    }
    return pl.DataFrame(rows, kinds, orient="row")


def measured(left, right):
    """Two records, each a list of cells."""
    records = PackedRecords.of(token_table([left, right]), 2).only(pl.Series([0, 1]))
    return records.measure(pl.DataFrame({"left": 0, "right": 1}), ONE_FIELD, with_features=True)


@pytest.mark.parametrize(
    ("one", "other", "credit"),
    [
        ("smith", "smith", 1),
        ("smith", "smtih", 0.85),
        ("иванов", "ивонов", 0.85),
        ("lindqvist", "lindkwist", 0.65),
        ("smith", "jones", 0),
        ("maryann", "mary ann", 1),
        ("j", "john", 0.5),
        ("rd", "road", 0.55),
        ("ln22a650", "ln22a650r1fx", 0.65),
        ("94103", "94108", 0.6),
        ("123", "124", 0),
        ("16gb", "1gb", 0),
        ("19710309", "19710903", 0.9),
        ("19710309", "19720411", 0),
        ("51.45°", "51.46°", 0.9),
        ("51.45°", "52.45°", 0),
        ("-0.11°", "0.11°", 0),
        ("29.99", "30", 0.7),
    ],
)
def test_the_credit_for_each_kind_of_likeness(one, other, credit):
    for left, right in ((one, other), (other, one)):
        assert measured([left], [right]).similarity[0] == pytest.approx(credit)


def test_each_shape_is_read_from_the_text():
    texts = "word 123 1234567 ab12 32gb 19710319 29.99 -3.7°"
    packed = PackedRecords.of(token_table([[texts]]), 1)
    assert packed.tokens.values["shape"].tolist() == list(range(8))


words = st.one_of(
    st.text("abcd", min_size=1, max_size=8),
    st.text("ab12", min_size=1, max_size=11),
    st.sampled_from(["19710309", "19710903", "29.99", "30", "31.5", "51.45°", "51.5°"]),
)
cells = st.lists(st.lists(words, max_size=4).map(" ".join), min_size=2, max_size=2)


@given(cells, cells)
def test_the_aligner_agrees_with_the_plain_one(left, right):
    tokens = plain.tokens_of([left, right])
    plain.align(*tokens)
    similarity, sums = plain.measure(*tokens, 2)
    found = measured(left, right)
    assert found.similarity[0] == pytest.approx(similarity, abs=0.005)
    assert found.pair_features[0, 0, list(sums)] == pytest.approx(list(sums.values()), abs=0.02)
    linear = found.pair_features[0, 0, LINEAR_FEATURES] @ [1, 2, 3, 4] + 5
    assert found.logit[0] == pytest.approx(linear, abs=1e-4)


def test_agreement_conflict_and_blanks_are_told_apart():
    sums = measured(["ada byron", "london"], ["ada smith", ""]).pair_features[0, 0]
    assert sums[pair_feature.AGREED_COUNT] == sums[pair_feature.CONFLICT_COUNT] == 1
    assert sums[pair_feature.UNOPPOSED] == pytest.approx(1)
    moved = measured(["ada", "byron"], ["byron", "ada"]).pair_features[0, 0]
    assert (moved[pair_feature.AGREED_COUNT], moved[pair_feature.CONFLICT]) == (2, 0)


@pytest.mark.parametrize("seed", range(5))
def test_neighbour_features_agree_with_the_plain_ones(seed):
    chance = np.random.default_rng(seed)
    rows = [(*two, chance.random()) for two in combinations(range(16), 2) if chance.random() < 0.7]
    kinds = {"left": pl.UInt32, "right": pl.UInt32, "similarity": pl.Float32}
    pairs = pl.DataFrame(rows, kinds, orient="row").with_columns(prescore="similarity")
    similarity = {
        (a, b): value
        for a, b, value in from_both_sides(pairs)["record", "other", "prescore"].rows()
    }
    found = NeighbourFeatures(None, None).describe(pairs, by_rank(from_both_sides(pairs)))
    for (left, right, _), row in zip(rows, found, strict=True):
        views = plain.view(left, right, similarity), plain.view(right, left, similarity)
        assert row[2:10] == pytest.approx(np.minimum(*views), abs=1e-5)
        assert row[18:26] == pytest.approx(np.maximum(*views), abs=1e-5)


def test_sums_agree_with_numpy_and_ignore_the_batch():
    chance = np.random.default_rng(1)
    inputs, weights, pair_features = (
        chance.standard_normal(s, np.float32) for s in ((37, 50), (50, 19), (9, 50, 4))
    )
    whole, sums = arithmetic.product(inputs, weights), arithmetic.pooled(pair_features, weights)
    assert whole == pytest.approx(inputs @ weights, abs=1e-4)
    assert sums == pytest.approx(np.einsum("pfa,fc->pca", pair_features, weights), abs=1e-4)
    assert (arithmetic.product(inputs[5:6], weights) == whole[5]).all()
    assert (arithmetic.pooled(pair_features[8:], weights) == sums[8]).all()


def test_a_shortcut_is_taken_only_as_far_as_the_network_agrees():
    logits, similarity = np.linspace(-10, 10, 2001), np.linspace(0.1, 0.9, 2001)
    network_scores = (logits > -4).astype(float)  # the linear model is too shy
    bounds = cascade.find_cutoffs(logits, similarity, network_scores, cascade.Tolerance(30, 0.2))
    clear = cascade.is_clear(logits, similarity, bounds)
    assert clear[(logits < -5) | (logits > 2)].all()
    assert not clear[(logits > -4) & (logits < 1)].any()
    assert not cascade.is_clear(np.array([-9]), np.array([0.8]), bounds), "it has seen none such"


def test_no_pairs_are_skipped_where_distant_ones_are_duplicates():
    closeness = np.repeat([10, 100], 1000)
    assert cascade.least_closeness(closeness, (closeness > 50) * 1.0) == 11
    assert cascade.least_closeness(closeness, np.resize([1.0, 0], 2000)) == 0
    assert cascade.least_closeness(closeness[:1050], (closeness[:1050] > 50) * 1.0) == 0


names = st.sampled_from(["ann", "mary", "maryann", "marya", "lee", "leeann"])
people = st.lists(
    st.lists(st.lists(names, max_size=3).map(" ".join), min_size=2, max_size=2), max_size=25
)


def entries_of(records):
    """The layout, the entries, and each one's key, record and weight."""
    layout = index.IndexLayout.of(len(records))
    entries = word_keys.keys(token_table(records), layout).values
    weights = 0.5 ** (entries % index.LEVELS / index.LEVELS_TO_HALVE)
    parts = entries >> layout.key_shift, index.record_of(entries, layout), weights
    return layout, entries, list(zip(*(part.tolist() for part in parts), strict=True))


@given(people)
def test_records_share_the_keys_that_the_plain_version_gives(records):
    found = [
        {key for key, own, _ in entries_of(records)[2] if own == n} for n in range(len(records))
    ]
    expected = [plain.keys(tokens) if tokens else set() for tokens in plain.tokens_of(records)]
    for one, other in combinations(range(len(records)), 2):
        assert len(found[one] & found[other]) == len(expected[one] & expected[other])


@given(people)
def test_the_search_finds_the_nearest(records):
    """Here every record reads all of its blocks, so the search must be exact."""
    layout, entries, listed = entries_of(records[:4])
    shared = index.distinct_entries(entries)
    blocks, limits = index.references(shared, 0, layout), search.Limits(2, 600)
    found = search.nearest(blocks, shared, layout, np.zeros(0), limits)
    closeness = plain.closeness(listed, layout.size)
    for record in range(layout.size):
        near = [value for (one, _), value in closeness.items() if one == record and value > 0.05]
        values = [closeness[record, other] for other in found.filter(left=record)["right"]]
        assert values == pytest.approx(sorted(near, reverse=True)[:2])


def test_the_last_keys_add_to_known_neighbours_and_bring_no_new_ones():
    layout = index.IndexLayout.of(1_000)
    records = (np.arange(100) * layout.scramble & layout.record_mask) << index.LEVEL_BITS
    rare, common = records[:2], 1 << layout.key_shift | records
    entries = np.sort(np.append(rare, common))
    references = index.references(entries, 0, layout).filter(record=0)

    def nearest(left_for_newcomers):
        limits = search.Limits(3, 600, left_for_newcomers)
        return search.nearest(references, entries, layout, np.zeros(0), limits)["right"].to_list()

    assert nearest(0.0)[0] == 1
    assert len(nearest(0.0)) > 3
    assert nearest(0.45) == [1]


def average_link(scores, least, expected, rivals):
    left, right = np.array(list(scores)).T
    marks = np.array([rivals.get(record, merging.NONE) for record in range(right.max() + 1)])
    labels = merging.average_link(left, right, np.array([*scores.values()]), marks, least, expected)
    return sorted(np.flatnonzero(labels == label).tolist() for label in set(labels))


@pytest.mark.parametrize("seed", range(40))
def test_average_link_agrees_with_the_plain_version(seed):
    chance = np.random.default_rng(seed)
    scores = {
        (one, other): chance.random() ** 0.5
        for one, other in combinations(range(12), 2)
        if chance.random() < 0.35 or other == one + 1
    }
    rivals = {record: int(chance.integers(4)) for record in range(12) if chance.random() < 0.3}
    expected = sorted(map(sorted, plain.average_link(scores, 0.4, 2, rivals)))
    assert average_link(scores, 0.4, 2, rivals) == expected


def test_one_link_does_not_chain_two_groups():
    scores = {two: 0.99 for group in (range(4), range(4, 8)) for two in combinations(group, 2)}
    assert average_link(scores | {(3, 4): 0.95}, 0.5, 3, {}) == [[0, 1, 2, 3], [4, 5, 6, 7]]


@given(st.lists(st.text("ab0019 -._°é٣²東京都ก\U00020000\U0001f600", max_size=12), max_size=4))
@example(["1.5kg 1.5x2 1.5_ -3.25° -4 007 00 0a", "東 京 都  京", "é" * 50, "0" * 45 + "1"])
def test_cells_are_cut_as_the_pattern_says(cells):
    expected = [(at, word) for at, cell in enumerate(cells) for word in plain.words(cell)]
    assert scanning.words(pl.Series(cells, dtype=pl.String)).rows() == expected


def shared_person_keys(one, other):
    """Each record is a text of tokens such as `ann:given_name:900`, with role and frequency."""
    tokens = [
        (record, role, text, role, int(frequency))
        for record, written in enumerate([one, other])
        for text, role, frequency in (token.split(":") for token in written.split())
    ]
    roles = pl.Enum(sorted({token[1] for token in tokens}))
    kinds = {"record": pl.UInt32, "column": roles, "text": str, "role": roles, "frequency": int}
    layout = index.IndexLayout.of(1_000_000)
    starts, entries = person_keys.keys(pl.DataFrame(tokens, kinds, orient="row"), layout)
    left, right = np.split(entries >> layout.key_shift, [starts[1]])
    return len(set(left) & set(right))


ADDRESS = "elm:street:90 rd:street_word:99999 ely:town:95 4411:postcode:80 12:house_number:70"
ANN = f"annabel:given_name:900 leeming:family_name:800 19710309:birth_date:400 {ADDRESS}"


@pytest.mark.parametrize(
    ("other", "shared"),
    [
        (ANN, 16),
        ("annabel:given_name:900 leeming:family_name:800 oak:street:30", 1),
        ("annabell:given_name:1 19710309:birth_date:400", 1),
        ("leeming:given_name:800 annabel:family_name:900 19710309:birth_date:400", 3),
        ("annabel:given_name:900 stone:family_name:500 rd:street_word:99999", 0),
    ],
)
def test_people_share_a_key_for_each_two_facts_even_if_their_address_is_rarer(other, shared):
    assert shared_person_keys(ANN, other) == shared


def test_a_name_is_paired_however_common_it_is():
    name = "minjun:given_name:900 kim:family_name:200000"
    assert shared_person_keys(f"{name} 19710309:birth_date:400 {ADDRESS}", name) == 1
