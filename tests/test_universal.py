"""The default tokenizer."""

from pathlib import Path

import polars as pl
import pytest
from people import write_csv

from dwm_tokenizers.universal import Universal
from pipeline import wash


def tokens(text):
    cells = pl.DataFrame({"record": [0], "column": "c", "text": text})
    habits = {"day_first": None, "mixed_scripts": False, "null_words": False}
    model = {"entity": "other", "roles": {"c": "other"}, "habits": {"c": habits}}
    return Universal(model=model).tokenize(cells)["text"].to_list()


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        (
            ["zoe", "strasse", "lodz"],
            ["Zoë Straße Łódź", "ZOE\u0308 STRASSE LODZ", "Zo&euml; strasse, lodz"],
        ),
        (["oneil"], ["O'Neil", "O\u2019NEIL", "o&#39;neil"]),
        (["иванов", "петр"], ["Иванов Пётр", "ИВАНОВ, ПЕТР"]),
        (["हिन्दी"], ["हिन्दी"]),
        (["程玉", "玉兰", "16", "号"], ["程玉兰16号", "程 玉兰 \uff11\uff16号"]),
        (
            ["19710319"],
            [
                *("1971-03-19", "1971/3/19", "19/03/1971", "3/19/1971", "19.3.1971", "19710319"),
                *(
                    "19 March 1971",
                    "Mar 19th, 1971",
                    "19-Mar-1971",
                    "1971-03-19 00:00:00",
                    "1971年3月19日",
                ),
            ],
        ),
        (
            ["2794429151"],
            [
                "279-442-9151",
                "(279) 442 9151",
                "279.442.9151",
                "+12794429151",
                "+1 279-442-9151",
                "1-279-442-9151",
            ],
        ),
        (["2079460958"], ["020 7946 0958", "+44 20 7946 0958", "+44 (0)20 7946 0958"]),
        (["call", "2794429151", "today"], ["call (279) 442-9151 today", "Call 2794429151, today"]),
        (["1234"], ["01234", "1234.0", "1,234"]),
        (["32gb", "sdca3"], ["32 GB SDCA3", "32GB sdca-3"]),
        (["atc2000"], ["ATC-2000", "atc2000"]),
        (["0", "7"], ["000; 007"]),
        (["51.45°"], ["51.4512", "51.44999"]),
        ([], ["N/A", " unknown ", "000-000-0000", "test@test.com", "9999-12-31", "--", "#REF!"]),
        (["null"], ["Null"]),
    ],
)
def test_spellings_of_one_thing(expected, spellings):
    assert {spelling: tokens(spelling) for spelling in spellings} == dict.fromkeys(
        spellings, expected
    )


def test_bookkeeping_columns_and_common_nulls_are_no_evidence():
    rows = [[f"r{n}", n, f"2026-01-02 03:04:{n:02}", "night run", "NULL", "Ada"] for n in range(30)]
    write_csv("t.csv", rows, ["id", "", "when", "Batch ID", "note", "name"])
    result = wash("t.csv", link_index="tokens", out="out")
    lines = Path(result.out, "t-LinkIndex.txt").read_text().splitlines()[1:]
    assert {line.split(",")[2] for line in lines} == {" ada"}
