"""The cells that a Wash corrects, and those that it leaves."""

import numpy as np
import polars as pl
import pytest
from cleaning import figures
from helpers import clusters
from hypothesis import given
from hypothesis import strategies as st
from people import write_csv
from rapidfuzz.distance import OSA
from washing import ADA, NAMES, crowd, washed

from dwm_plugins.menders.edits import one_edit_apart
from dwm_plugins.menders.words import LETTERS, words
from pipeline import wash
from pipeline.api import Mender, plugin_named


def corrections(verdicts=None, **changed):
    """What is corrected in a third record of Ada's that has these cells."""
    third = list((dict(zip(NAMES[1:], ADA, strict=True)) | changed).values())
    rows = [*crowd(), ["a1", *ADA], ["a2", *ADA], ["a3", *third]]
    result = wash(write_csv("t.csv", rows, NAMES), out="out", verdicts=verdicts)
    assert frozenset({"a1", "a2", "a3"}) in clusters()
    found = result.table("corrections").filter(pl.col("record").str.starts_with("a"))
    cleaned = result.table("cleaned").row(-1, named=True)
    assert all(cleaned[column] == new for _, column, _, new, _ in found.rows())
    return {column: (new, reason) for _, column, _, new, reason in found.rows()}


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({"last": "Lovleace"}, {"last": ("Lovelace", "typo")}),
        ({"street": "12 HLIL ST"}, {"street": ("12 HILL ST", "typo")}),
        ({"street": "12 Hlil Stret"}, {"street": ("12 Hill Street", "typo")}),
        ({"street": "12 HILLSTREET"}, {"street": ("12 HILL STREET", "split or joined")}),
        ({"phone": "555-201-1851"}, {"phone": ("555-201-1815", "typo")}),
        ({"last": "Love lace"}, {"last": ("Lovelace", "split or joined")}),
        ({"street": "12 HillStreet"}, {"street": ("12 Hill Street", "split or joined")}),
        (
            {"first": "Lovelace", "last": "Augusta"},
            {"first": ("Augusta", "wrong column"), "last": ("Lovelace", "wrong column")},
        ),
        (
            {"email": ADA[4], "phone": ""},
            {"phone": (ADA[4], "wrong column"), "email": ("", "wrong column")},
        ),
    ],
)
def test_slips_are_mended(changed, expected):
    assert corrections(**changed) == expected


@pytest.mark.parametrize(
    "changed",
    [
        {"last": "Byron"},
        {"street": "99 Mill Street"},
        {"street": "14 Hill Street"},
        {"street": "12 Hill St", "first": "AUGUSTA", "phone": "1 (555) 201 1815"},
        {"first": "A"},
        {"phone": "555-777-1234"},
        {"town": ""},
        {"last": "Lovelacé"},
        {"last": "Løvelace"},
        {"first": "Augusto"},
        {"street": "12 Mill Street"},
        {"email": "ida@example.org"},
    ],
)
def test_real_differences_are_left(changed):
    assert corrections(**changed) == {}


def test_a_name_of_the_other_sex_is_left_where_a_verdict_has_joined_the_records():
    verdicts = write_csv("v.csv", [["a1", "a3", "same"]], ["left", "right", "verdict"])
    assert corrections(verdicts, first="August") == {}


def test_a_name_stays_in_the_column_where_it_is_commoner():
    others = crowd()
    for row in others[:6]:
        row[1] = ADA[0]
    swapped = [ADA[1], ADA[0], *ADA[2:]]
    rows = [*others, ["a1", *swapped], ["a2", *swapped], ["a3", *ADA]]
    result = wash(write_csv("t.csv", rows, NAMES), out="out")
    assert frozenset({"a1", "a2", "a3"}) in clusters()
    assert "a3" not in result.table("corrections")["record"]


def test_amounts_and_dates_are_left():
    forms = ["1#50000", "090#1971", "2#00000000", "4 #06 133", "-1#5050075", "2021 03 1#"]
    forms += ["2021031#1230", "12 Ju%i 2021"]
    numbers = [
        [one.replace("#", a).replace("%", b) for one in forms] for a, b in ("2n", "2n", "3l")
    ]
    rows = [[f"a{n}", *ADA, *cells] for n, cells in enumerate(numbers)]
    header = [*NAMES, *forms]
    result = wash(
        write_csv("t.csv", rows, header), mender={"certainty": 0}, method="classic", threshold=0.5
    )
    assert (result.summary["clusters"], result.summary["corrections"]) == (1, 0)


def test_references_and_real_words_are_no_typos():
    header = ["order_no", "account", "voucher code", "item", "Artikel", "tv"]
    usual = [
        "4500012301",
        "88-01234-501",
        "QRTX-ZKPA1",
        "Cable Stand",
        "Tasse für Tee",
        "Sony XBRA-40",
    ]
    other = [
        "4500012302",
        "88-01234-511",
        "QRTX-ZKPB1",
        "Table Stand",
        "Kasse für Tee",
        "Sony XBSA-40",
    ]
    assert washed(header, usual, usual, other).table("corrections").is_empty()


@given(st.lists(st.text("aZé@[`{_09/: -", max_size=6), max_size=5))
def test_words_are_those_of_their_pattern(cells):
    texts = pl.Series(cells, dtype=pl.String)
    found = words(texts).sort("row", maintain_order=True).rows()
    expected = texts.str.extract_all(LETTERS).to_list()
    assert found == [(row, word) for row, some in enumerate(expected) for word in some]


def test_a_date_of_birth_is_mended_only_if_it_is_impossible():
    days = ["1815-12-10", "1815-12-10", "18155-12-10", "1815-12-11"]
    assert washed(["born"], *zip(days[:3])).table("corrections")["new"].to_list() == [days[0]]
    assert washed(["born"], *zip(days[:2] + days[3:])).table("corrections").is_empty()


def test_quality_on_customers_whose_right_values_are_known(tmp_path):
    found = figures(3_000, tmp_path)
    assert found["corrections right"] >= 0.99
    assert found["errors mended"] >= 0.4
    assert found["golden values right"] > found["a random member's"] + 0.05
    assert found["addresses not mixed"] == 1
    assert found["ids kept after 10% more"] >= 0.98


class OnlyTypos(Mender):
    name = "only-typos"

    def mend(self, work):
        slips = plugin_named("mender", "slips").mend(work)
        return slips.map(lambda part: part.filter(reason="typo"))


def test_a_mender_can_build_on_the_default_one(table, register):
    register(OnlyTypos)
    typos = wash(table, out="all").table("corrections").filter(reason="typo")
    assert typos.height
    assert wash(table, out="out", mender="only-typos").table("corrections").equals(typos)


@given(st.lists(st.text("abé", max_size=4), max_size=8))
def test_texts_are_one_edit_apart_as_rapidfuzz_says(texts):
    rows = range(len(texts))
    groups, is_suspect = np.arange(len(texts)) // 5, np.arange(len(texts)) != 1
    found = one_edit_apart(pl.Series(texts, dtype=pl.String), groups, is_suspect)
    pairs = ((a, b) for a in rows for b in rows if groups[a] == groups[b] and is_suspect[a])
    assert [*zip(*found, strict=True)] == [
        (a, b) for a, b in pairs if OSA.distance(texts[a], texts[b]) == 1
    ]
