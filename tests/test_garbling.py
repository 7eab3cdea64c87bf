"""Text that an earlier export garbled is matched through and corrected."""

import polars as pl
import pytest
from people import write_csv

from pipeline import wash
from pipeline.api import ungarbled

WORDS = ["José", "Müller", "O\u2019Neil", "Łódź", "Bucureşti", "Москва", "Αθήνα", "北京", "à"]


def garble(text, encoding="latin-1"):
    return text.encode().decode(encoding)


@pytest.mark.parametrize("times", [1, 2])
def test_garbled_text_is_restored(times):
    cells = WORDS
    for _ in range(times):
        cells = [garble(cell) for cell in cells]
    assert ungarbled(pl.Series(["plain", None, *cells])).to_list() == ["plain", None, *WORDS]


@pytest.mark.parametrize("encoding", ["cp1252", "cp1250", "mac_roman"])
def test_each_common_misreading(encoding):
    assert ungarbled(pl.Series([garble("José Núñez", encoding)]))[0] == "José Núñez"


def test_right_text_is_left_alone():
    right = [*WORDS, "JOSÉ\u2019S", "CAFÉ™", "IRMÃ MARIA", "Ø½", "Ø±2", "PÓŁNOC", "Рівне", "&amp;"]
    assert ungarbled(pl.Series(right)).to_list() == right


def test_wash_matches_through_it_and_corrects_even_a_lone_record():
    right = [["a", "Zoë Müller", "Köln"], ["b", "Zoë Müller", "Köln"], ["c", "Ivan Bó", "Москва"]]
    given = [right[0], *([garble(cell) for cell in row] for row in right[1:])]
    result = wash(write_csv("t.csv", given, ["id", "name", "town"]))
    assert result.links["cluster"].to_list() == ["a", "a", "c"]
    assert list(map(list, result.table("cleaned").rows())) == right
    assert result.table("corrections")["reason"].to_list() == ["garbled"] * 4


def test_a_garbled_majority_does_not_outvote_the_right_spelling():
    names = [garble("Renée Dupré")] * 2 + ["Renée Dupré"]
    rows = [[n, name, "12 Mill Lane, Leeds"] for n, name in enumerate(names)]
    result = wash(write_csv("t.csv", rows, ["id", "name", "street"]))
    assert result.table("cleaned")["name"].to_list() == ["Renée Dupré"] * 3
