"""What a cell means: dates, amounts and filler."""

from datetime import datetime

import polars as pl
import pytest

from pipeline.api import (
    Convention,
    Mistake,
    as_date,
    is_day_first,
    is_filler,
    plugin_named,
    with_plain_dates,
)


def read(expression, cells):
    return pl.DataFrame({"cell": cells}).select(expression).to_series().to_list()


def test_one_day_in_many_spellings():
    spellings = [
        *["1971-03-09", "1971/3/9", "19710309", "1971. 3. 9.", "9.3.1971", "9. 3. 1971"],
        *["09/03/1971", "9/3/71", "09.03.71", "09-Mar-71", "09MAR1971", "9th of March, 1971"],
        *["March 9, 1971", "Tue, 9 Mar 1971", "9. März 1971", "9 de marzo de 1971"],
        *["9 марта 1971", "1971. március 9.", "1971年3月9日", "1971년 3월 9일"],
        *["1971-03-09T00:00:00Z", "1971-03-08 19:00:00-05:00", "9/3/1971 12:00 AM"],
    ]
    found = dict(zip(spellings, read(as_date(pl.first(), True), spellings), strict=True))
    assert found == dict.fromkeys(spellings, datetime(1971, 3, 9))


def test_months_times_and_what_is_no_date():
    dates = {
        "Jan 2020": datetime(2020, 1, 1),
        "févr. 2020": datetime(2020, 2, 1),
        "2020-11": datetime(2020, 11, 1),
        "31.12.19": datetime(2019, 12, 31),
        "3/4/2020 1:05:09.5 pm": datetime(2020, 3, 4, 13, 5, 9, 500_000),
        "25/4/2020": datetime(2020, 4, 25),
    }
    dates |= dict.fromkeys(["", None, "2020", "Room 2020", "31/02/2020", "2020-01-01 25:00"])
    assert read(as_date(pl.first(), False), list(dates)) == list(dates.values())


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["03/04/1971", "25/12/1980"], True),
        (["03/04/71", "12/25/80 10:00"], False),
        (["31.12.19"], True),
        (["03/04/1971", "1980-12-25", ""], None),
        (["25/12/1980", "12/25/1980"], None),
        (["25/12/1980"] * 20 + ["12/25/1980"], True),
        (["20-10-55", "40-47-84", "60-83-71"], None),
        ([], None),
    ],
)
def test_a_column_shows_whether_its_days_come_first(cells, expected):
    assert is_day_first(pl.Series(cells, dtype=pl.String)) is expected


def test_dates_within_text_become_eight_digits():
    texts = {
        "born 9 mars 1971, wed june 1st, 1999.": "born 19710309, wed 19990601.",
        "from 03/04/1971 to 25/12/1980": "from 19710304 to 19801225",
        "生于1971年3月9日": "生于19710309",
        "3.4.1971 00:00:00": "19710403",
        "12 market 2000": "12 market 2000",
        "1.2.10": "1.2.10",
        "50/50/50": "50/50/50",
    }
    assert with_plain_dates(pl.Series(list(texts)), None).to_list() == list(texts.values())
    cells = pl.Series(["03/04/1971", "12/25/1980", "1.2.10"])
    assert with_plain_dates(cells, True).to_list() == ["19710403", "19801225", "20100201"]


def test_filler_in_many_languages():
    filler = ["Unbekannt", "k.A.", "Non renseigné", "NAO INFORMADO", "n/d", "Неизвестно", "不明"]
    filler += ["없음", "1901-01-01", "1/1/1900", "31.12.9999", "1900-01-01 00:00:00", "", "-"]
    assert all(read(is_filler(pl.first()), filler))
    real = [
        "Nada",
        "N.D.",
        "Null",
        "Na",
        "1970-01-01",
        "1901-01-02",
        "0.00",
        "999.99",
        "Unknown Pleasures",
    ]
    assert not any(read(is_filler(pl.first()), real))


@pytest.mark.parametrize(
    "meanings",
    [
        {"1,200.00": "1200.00", "1,200": "1200", "$100": "100", "-$5": "-5", "(20)": "-20"},
        {"99,00": "99.00", "1.200": "1200", "1 200,5 €": "1200.5", "EUR 7,-": "7", "3-": "-3"},
        {"9%": "9", "12.5 %": "12.5", "call us": "call us"},
        {"950": "950", "1,200": "1200", "12,34,567": "1234567", "1'000": "1000"},
        {"1.125": "1.125", "3": "3", "1e3": "1e3"},
        {"1,200.5": "1200.5", "1.200,5": "1200.5"},
        {"12.31.2019": "2019-12-31", "01.02.2020 14:00": "2020-01-02 14:00:00"},
        {"Jan-20": "2020-01-01", "Dec 2019": "2019-12-01", "soon": None},
        {"12.2019": "2019-12-01", "01.2020": "2020-01-01"},
        {"20240130": "20240130", "20240131": "20240131", "20240132": "20240132"},
        {"31-12-75": "1975-12-31", "01-02-03": "2003-02-01"},
        {"10.0.0.1": "10.0.0.1", "10.0.0.2": "10.0.0.2", "10.100.200.100": "10.100.200.100"},
    ],
)
def test_a_column_is_read_by_its_own_convention(meanings):
    cells = pl.Series(list(meanings))
    convention = Convention.of("v", cells)
    convention.check_order(cells)
    assert convention.plain(cells).to_list() == list(meanings.values())


@pytest.mark.parametrize(
    "cells",
    [
        ["1.200", "950"],
        ["1,200", "1.5", "2,5"],
        ["19-12-31", "20-01-05"],
        ["25/12/2020", "12/25/2020", "03/04/2020"],
    ],
)
def test_a_column_that_does_not_tell_is_refused(cells):
    with pytest.raises(Mistake, match="in 'v' could have"):
        Convention.of("v", pl.Series(cells)).check_order(pl.Series(cells))


@pytest.mark.parametrize(
    "cell", ["1/5/2020 10:00 EST", "5 Jan", "Q4 2019", "9:30", "$1.2M", "9 kg"]
)
def test_unread_dates_and_amounts_are_not_ordered_as_text(cell):
    with pytest.raises(Mistake, match="cannot be put in order"):
        Convention.of("v", pl.Series([cell])).check_order(pl.Series([cell]))


@pytest.mark.parametrize(
    "years",
    [
        [1930, 1935, 1948, 1971, 1999, 2004],
        [2026, 2031, 2039, 2044],
        [1971, 1999, 2024, 2035],
        [1945, 1980, 2010, 2022],
    ],
)
def test_years_of_two_digits_are_kept_together(years):
    cells = pl.Series([*(f"25/03/{year % 100:02}" for year in years), "25/03/1850", None])
    plain = Convention.of("v", cells).plain(cells).to_list()
    assert plain == [*(f"{year}-03-25" for year in [*years, 1850]), None]


def test_a_currency_that_the_sample_lacks_is_refused():
    convention = Convention.of("v", pl.Series(["$1.50", "$2.50"]))
    convention.check_numbers(pl.Series(["USD 3.50", "left out", None]))
    with pytest.raises(Mistake, match=r"both \$ and €"):
        convention.check_numbers(pl.Series(["€3.50"]))


def test_a_birth_in_the_thirties_is_in_the_last_century():
    cells = pl.Series(["25/03/35", "9-Mar-38", "25/03/05", "85/03/30"])
    spelled = plugin_named("role", "birth_date").spell(
        cells, {"serial_dates": False, "stand_in_days": False}
    )
    assert spelled.to_list() == ["25/03/1935", "9-Mar-1938", "25/03/05", "85/03/30"]
