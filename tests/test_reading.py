"""A file as people really save it gives the same result as a clean one."""

import csv
import gzip
import io
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from people import write_csv

from dwm_plugins.readers import delimited
from pipeline import Mistake, wash
from pipeline.api import Dialect
from pipeline.reading.tables import read_table
from pipeline.storage.location import Location

NAMES = ["id", "name", "street", "zip"]
ROWS = [
    ["007", "Zoë O'Neil", "12 Rue d'Été, €", "01234"],
    ["NA", 'Bo "Bob" Müller', "a;b|c\nsecond line", ""],
    ["c3", "null", "", "99999"],
]


def text(rows=(NAMES, *ROWS), **options):
    buffer = io.StringIO()
    csv.writer(buffer, **options).writerows(rows)
    return buffer.getvalue()


def read(content, name="t.csv", notes=None, **dialect):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    table = read_table(
        Location.of(name), Dialect(**dialect), ([] if notes is None else notes).append
    )
    return [table.names, *(list(row) for batch in table.batches for row in batch.rows())]


@pytest.mark.parametrize(
    "content",
    [
        *(text().encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        *(text(delimiter=delimiter) for delimiter in ";\t|"),
        *(text(lineterminator=end, quoting=csv.QUOTE_ALL) for end in ("\n", "\r")),
        "sep=;\r\n" + text(delimiter=";"),
        "Customers 2026\r\n\r\n" + text(),
        "Customers,,,\r\nExported,today,,\r\n,,,\r\n" + text(),
        text([NAMES, [], ROWS[0], [""] * 4, *ROWS[1:], [], []]),
        text([NAMES, *([*row, "", ""] for row in ROWS)]),
        text([[f" {name} " for name in NAMES], *ROWS]),
        text().rstrip(),
        "List 2026,of all,customers,\r\n" + text(),
        text([NAMES, ROWS[0], NAMES, *ROWS[1:]]),
        text([NAMES, ROWS[0]]) + "\ufeff" + text([NAMES, *ROWS[1:]]),
        text([NAMES, ROWS[0], ROWS[1][:3], ROWS[2]]),
    ],
)
def test_every_spelling_of_a_table(content):
    assert read(content) == [NAMES, *ROWS]


cell = st.sampled_from(["", "a", " ", "id", '"', 'b"c', "d,e", "f\ng", "\ufeffh", "NA", "#i", "x^"])
line = st.lists(cell, min_size=1, max_size=3).flatmap(
    lambda cells: st.sampled_from([text([cells]), text([cells], quoting=1), ",".join(cells) + "\n"])
)


@settings(max_examples=300)
@given(st.lists(line, max_size=4), st.sampled_from([1, 12, 1000]), st.sampled_from([None, False]))
def test_blocks_read_at_once_agree_with_rows_read_in_turn(lines, block, quotes):
    def outcome(**limits):
        content = "id,name\n" + "1,a\n" * 3 + "".join(lines)
        with mock.patch.multiple(delimited, SAMPLE_ROWS=3, **limits):
            try:
                return read(content, delimiter=",", header=True, quotes=quotes)
            except Mistake:
                return "refused"

    assert outcome(CHARACTERS_IN_A_BATCH=block) == outcome(WIDEST_AT_ONCE=0)


@pytest.mark.parametrize("width", [delimited.WIDEST_AT_ONCE, delimited.WIDEST_AT_ONCE + 1])
def test_a_wide_table(width):
    rows = [[f"{prefix}{column}" for column in range(width)] for prefix in ("c", "é", "d,")]
    assert read(text(rows), header=True) == rows


def test_gzip():
    assert read(gzip.compress(text().encode()), "t.csv.gz") == [NAMES, *ROWS]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding):
    assert read(("name\n" + "Ada Lovelace\n" * 100_000 + "Zoë Müller\n").encode(encoding))[-1] == [
        "Zoë Müller"
    ]


def test_one_column_is_not_split_at_its_punctuation():
    assert read("name\nAda; Countess\nBo\nCy | Co\n") == [
        ["name"],
        ["Ada; Countess"],
        ["Bo"],
        ["Cy | Co"],
    ]


def test_repeated_and_blank_names_are_told_apart():
    assert read("town,town,\na,b,c\n", header=True)[0] == ["town", "town (2)", "column 3"]


def test_a_file_may_have_no_header_or_a_numeric_one():
    assert read("R1,Ada\nR2,Bo\n", header=False) == [
        ["column 1", "column 2"],
        ["R1", "Ada"],
        ["R2", "Bo"],
    ]
    assert read("name,2026\nAda,17\n", header=True) == [["name", "2026"], ["Ada", "17"]]


def test_any_column_name_is_only_a_name():
    names = ["id", "*", "^a.*$", "record", "cells", "source", "order"]
    rows = [[i, "Ada", "Byron", "Lovelace", "London", "1815", "maths"] for i in "ab"]
    result = wash(write_csv("t.csv", rows, names), parts=2)
    assert result.table("cleaned").to_dict(as_series=False) == dict(
        zip(names, map(list, zip(*rows, strict=True)), strict=True)
    )
    assert result.summary["evidence_columns"] == names[1:]
    assert result.links["cluster"].to_list() == ["a", "a"]


@pytest.mark.parametrize("word", ["Acme™", "€5", "a\u200bb", "Ã©"])
def test_valid_utf8_is_never_taken_for_something_else(word):
    assert read(f"id,name\n1,{word}\n")[1] == ["1", word]


@pytest.mark.parametrize("delimiter", "\t;")
def test_commas_inside_cells_do_not_win(delimiter):
    rows = [["id", "last, first, title"], ["1", "Lee, Ann, Dr"], ["2", "Roe, Bo, Mr"]]
    assert read(text(rows, delimiter=delimiter)) == rows


def test_a_short_first_row_is_kept_when_the_user_has_said_what_it_is():
    assert read("1,Acme,,\n2,Bolt,Leeds,UK\n3,Cog,York,UK\n", header=False)[1][1] == "Acme"
    assert read("id,name,,\n1,Bolt,Leeds,UK\n2,Cog,York,UK\n")[0][:2] == ["id", "name"]


def test_ditto_marks_swallow_no_row():
    content = 'id\tname\tnote\n1\tAnn\t"\n2\tBob\t"\n3\tCy\tx\n'
    with pytest.raises(Mistake, match="line 2: a quoted cell seems to swallow"):
        read(content)
    assert [row[2] for row in read(content, quotes=False)] == ["note", '"', '"', "x"]


@pytest.mark.parametrize(
    "content",
    [
        "Full name\nSmith, John\nSmith, Jon\nDoe, Jane\n",
        "Ann Lee,High St,Leeds\nAnn Lee,High Street,Leeds\nBo Roe,Low Rd,York\n",
        "List,of,people,\nname,street,town,trade\nAnn,High St,Leeds,smith\n",
    ],
)
def test_an_unclear_header_is_refused(content):
    with pytest.raises(Mistake, match="line"):
        read(content)


CLIENTS = [
    ["id", "name", "town", "phone", "spent"],
    ["1", "Ann Lee", "Leeds", "0113 496 0001", "10.50"],
    ["2", "Bo Roe", "York", "", ""],
    ["3", "Cy Poe", "Bath", "01225 496 002", "7"],
    ["4", "", "", "", ""],
    ["5", "Di Fox", "", "", ""],
    ["6", "Ed Orr", "Hull", "", ""],
]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_rows_may_leave_off_their_empty_last_cells(delimiter):
    lines = [delimiter.join(row).rstrip(delimiter) for row in CLIENTS]
    assert read("\n".join(lines)) == CLIENTS


@pytest.mark.parametrize(
    ("rows", "saying"),
    [
        ("7,Flo\nKay,Ely,0113 496 0003,2\n", "line 9, .*\n.*broken in two"),
        ("7,Flo Kay,Upper\nEly\n", "line 9, .*\n.*broken in two"),
        ("7,Flo Kay,Ely,0113 496 0003,2\nin cash\n", "line 9, .*\n.*broken in two"),
        ("7,Flo Kay,0113 496 0003,2\n", "line 8, .*\n.*lost a cell"),
        ("7,Flo Kay,El", "line 8, .*\n.*cut short"),
    ],
)
def test_a_damaged_row_is_not_taken_for_a_short_one(rows, saying):
    with pytest.raises(Mistake, match=saying):
        read(text(CLIENTS) + rows)


def test_a_broken_row_is_refused_where_all_columns_are_words():
    with pytest.raises(Mistake, match="broken in two"):
        read("name,street,town\nAnn,High St,Leeds\nBo,Flat One\nLow Rd,York\n")


@pytest.mark.parametrize(
    "footer",
    ["Total,,,,17.50", ",Grand total:,,,$17.50", "Summe,17", "(6 rows)", "Count,6\nTotal,,,,17"],
)
def test_totals_are_left_out(footer):
    assert read(text(CLIENTS) + footer, notes=(notes := [])) == CLIENTS
    assert "taken as totals" in notes[0]


@pytest.mark.parametrize(
    "content",
    [
        "name,town\nShell,London\nTotal,Paris\n",
        "id,name\n1,Shell\n2,Total\n",
        "name,staff\nTotal,9\nShell,8\n",
        "name\nShell\nTotal\n",
        "company,town\nAcme Company,Cape Town\nBolt,Leeds\n",
        "name,born,phone,zip\nAnn Lee,unknown,none,n/a\nBo Roe,1971-03-09,555 0100,12345\n",
    ],
)
def test_a_record_is_not_taken_for_totals_or_a_header(content):
    assert read(content) == [line.split(",") for line in content.splitlines()]


@pytest.mark.parametrize(
    ("second", "start"),
    [
        (["Nr", "Nom", "Ville", "Tél", "Dépensé"], 0),
        (["", "", "", "phone", "EUR"], 0),
        (["", "", "", "", "(EUR)"], 1),
        (["--", "----", "----", "-----", "-----"], 0),
        (["", "Full name", "town", "Tel", "Amount"], 1),
    ],
)
def test_a_second_header_is_left_out(second, start):
    rows = [row[start:] for row in CLIENTS[:4]]
    assert read(text([rows[0], second[start:], *rows[1:]]), notes=(notes := [])) == rows
    assert notes == ["t.csv: line 2 was taken as a second header and left out."]


def test_a_list_of_emails_keeps_its_first():
    rows = [["Ann", "ann@x.example"], ["Bo", "bo@y.example"]]
    assert read(text(rows)) == [["column 1", "column 2"], *rows]
    assert read(text(row[1:] for row in rows))[1:] == [row[1:] for row in rows]


@pytest.mark.parametrize(
    "rows",
    [
        [["Ann Lee"], ["Bo Roe"], ["Cy Poe"]],
        [["Acme Company", "Kansas City"], ["Bolt Ltd", "York"], ["Cog Inc", "Bath"]],
        [["Ann Lee", "unknown"], ["Bo Roe", "555-0101"], ["Cy Poe", "555-0102"]],
    ],
)
def test_a_first_row_that_may_be_a_record_is_named(rows):
    assert read(text(rows), notes=(notes := [])) == rows
    assert notes == [
        f"t.csv: line 1, which starts with {rows[0][0]!r}, was taken as the header. "
        "If it is a record, pass --header false."
    ]
    assert read(text(rows), notes=(notes := []), header=False)[1:] == rows
    assert read(text(rows), notes=notes, header=True) == rows
    assert notes == []


@pytest.mark.parametrize("names", [["FirstName", "x"], ["company_name", "x"], ["Kunde", "Telefon"]])
def test_a_plain_header_needs_no_note(names):
    others = ["555-0101", "555-0102"] if "Telefon" in names else ["York", "Bath"]
    read(text([names, ["Ann", others[0]], ["Bo", others[1]]]), notes=(notes := []))
    assert notes == []
