"""The compiled comparators give the very bits of their plain definitions."""

from collections import Counter
from types import SimpleNamespace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dwm_comparators.classic import Cosine, Matrix, MongeElkan, WeightedMatrix
from dwm_plugins.judges.entropy import qualities, quality
from pipeline.protocols.batches import token_lists

# Few letters make ties and swaps common. 64 characters is where the compiled distance changes.
words = st.text("AB12王", min_size=1, max_size=5) | st.text("AB", min_size=62, max_size=67)
records = st.lists(st.lists(words, max_size=7), min_size=2, max_size=4)


def as_tokens(lists):
    frequency = Counter(word for words in lists for word in words)
    rows = [(r, "c", word, frequency[word]) for r, words in enumerate(lists) for word in words]
    schema = {"record": pl.UInt32, "column": str, "text": str, "frequency": int}
    return pl.DataFrame(rows, schema, orient="row")


def both_ways(comparator, lists):
    tokens, plain = as_tokens(lists), token_lists(as_tokens(lists))
    pairs = [(a, b) for a in range(len(lists)) for b in range(len(lists)) if a != b]
    members = pl.Series([pair[end] for end in (0, 1) for pair in pairs], dtype=pl.UInt32)
    compiled = comparator.compiled_scores(SimpleNamespace(tokens=tokens, members=members)).tolist()
    return compiled, [comparator.score(plain[a], plain[b]) for a, b in pairs]


@pytest.mark.parametrize("plugin", [Matrix, WeightedMatrix, Cosine, MongeElkan])
@given(records, st.data())
def test_compiled_scores_equal_plain_ones(plugin, lists, data):
    fields = plugin.settings_class().model_fields
    switches = {
        name: data.draw(st.booleans()) for name in fields if fields[name].annotation is bool
    }
    limits = {
        "sigma": data.draw(st.sampled_from([3, 99])),
        "min_length": data.draw(st.integers(0, 2)),
    }
    compiled, plain = both_ways(plugin(plugin.settings_class()(**switches, **limits)), lists)
    assert compiled == plain


@pytest.mark.parametrize(
    ("plugin", "expected"),
    [
        (Matrix, (1 + 0.8 + 0.75) / 3),
        (WeightedMatrix, 0.75 * 3 / 6 + 0.8 * 2 / 6 + 1 / 6),
        (Cosine, 1 / 12**0.5),
        (MongeElkan, (0.75 + 0.8 + 1) / 3),
    ],
)
def test_a_pair_worked_by_hand(plugin, expected):
    compiled, _ = both_ways(plugin(), [["ANN", "BROWN", "FIR"], ["ANNE", "BORWN", "ASH", "FIR"]])
    assert compiled[0] == pytest.approx(expected)


def test_no_character_is_edited_twice():
    compiled, _ = both_ways(Matrix(Matrix.settings_class()(min_length=0)), [["XY"], ["YZX"]])
    assert compiled == [0, 0]


@given(
    st.lists(
        st.lists(st.lists(st.sampled_from("ABCD"), min_size=1), min_size=2), min_size=1, max_size=3
    )
)
def test_cluster_qualities_equal_plain_ones(clusters):
    labels = [label for label, cluster in enumerate(clusters) for _ in cluster]
    members = pl.DataFrame({"cluster": labels}).with_row_index("record")
    found = qualities(members, as_tokens([tokens for cluster in clusters for tokens in cluster]))
    assert found["quality"].to_list() == pytest.approx(list(map(quality, clusters)), abs=1e-12)


def test_qualities_worked_by_hand():
    assert quality([["A", "B"], ["A", "B"]]) == 1
    assert quality([["A"], ["B"]]) == 0
    assert quality([["A", "B", "C"], ["A", "B", "D"]]) == pytest.approx(2 / 3)
