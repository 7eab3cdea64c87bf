"""Workbooks, JSON and typed Parquet give what the CSV file would, within stated limits."""

import datetime
import gzip
import json
import resource
import subprocess
import zipfile
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from helpers import LUIGI, links
from people import HEADER, people, write_csv
from test_reading import NAMES, ROWS, read

from pipeline import Mistake, link


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return Path("t.xlsx").read_bytes()


def test_a_workbook_with_a_title_and_gaps():
    content = workbook(
        people=[["Customers"], [], NAMES, ROWS[0], [], *ROWS[1:]], notes=[["Read me"]]
    )
    assert read(content, "t.xlsx") == [NAMES, *ROWS]


def test_typed_cells_are_read_as_they_are_shown():
    typed = [7, 1234, 0.1 + 0.2, datetime.datetime(1971, 3, 9), True, 123456789012345, None]
    workbook(typed=[["id", *"bcdefg"], typed])
    book = openpyxl.load_workbook("t.xlsx")
    book["typed"]["B2"].number_format = "00000"
    book.save("t.xlsx")
    expected = ["7", "01234", "0.3", "1971-03-09", "TRUE", "123456789012345", ""]
    assert read(Path("t.xlsx").read_bytes(), "t.xlsx")[1] == expected


def test_several_sheets_are_a_question():
    content = workbook(old=[NAMES, ROWS[0]], new=[NAMES, ROWS[1]])
    with pytest.raises(Mistake, match=r"several sheets. Name one with --sheet.*'old', 'new'"):
        read(content, "t.xlsx")
    with pytest.raises(Mistake, match=r"no sheet 'nwe'.*'new'"):
        read(content, "t.xlsx", sheet="nwe")
    assert read(content, "t.xlsx", sheet="new") == [NAMES, ROWS[1]]


def test_two_plausible_separators_are_a_question():
    with pytest.raises(Mistake, match=r"';' or by ','\. Say which, with --delimiter"):
        read("last, first;town\nLee, Ann;Bath\nRoe, Bo;York\n")


def test_json_keeps_numbers_as_written_and_flattens_what_is_nested():
    lines = [
        '{"id": 1.50, "home": {"zip": "007"}}',
        "",
        '{"tags": ["a", 2], "id": 1e3, "ok": true, "x": null}',
    ]
    expected = [
        ["id", "home.zip", "tags", "ok", "x"],
        ["1.50", "007", "", "", ""],
        ["1e3", "", "a 2", "true", ""],
    ]
    assert read("\r\n".join(lines), "t.jsonl") == expected
    assert read(gzip.compress(f" [{lines[0]},\n{lines[2]}]".encode()), "t.json.gz") == expected


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ('{"id": 2', "line 2, is not a whole JSON record"),
        ("[1]", "line 2: a record should be an object"),
        ('{"id": 2, "id": 3}', "line 2: a record has the same key twice"),
        (r'{"id": "\ud800"}', "line 2: a .u escape"),
        ('{"a":' * 30 + "1" + "}" * 30, "line 2, is nested over 20 deep"),
        ('{"a":' * 100_000, "line 2, is nested over 20 deep"),
    ],
    ids=range(6),
)
def test_bad_json_names_its_line(line, saying):
    with pytest.raises(Mistake, match=saying):
        read(f'{{"id": 1}}\n{line}\n', "t.jsonl")


def test_every_format_and_spelling_gives_the_same_links():
    born = [datetime.date(1950 + n % 50, 1 + n % 12, 13 + n % 15) for n in range(200)]
    rows, entities = people(200)
    rows = [
        [*row[:-1], f"212-{entity:03}-{entity * 37:04}"[:12], born[entity]]
        for row, entity in zip(rows, entities, strict=True)
    ]
    header = [*HEADER, "born"]
    link(write_csv("t.csv", rows, header), out="clean")
    workbook(people=[header, *rows])
    pl.DataFrame(rows, header, orient="row").write_parquet("t.parquet")
    Path("t.jsonl").write_text(
        "\n".join(json.dumps(dict(zip(header, row, strict=True)), default=str) for row in rows)
    )
    spellings = ["%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"]
    respelled = [
        [
            key,
            *map(str.upper, words),
            "+1 ({}) {} {}".format(*phone.split("-")),
            day.strftime(spellings[n % 3]),
        ]
        for n, (key, *words, phone, day) in enumerate(rows)
    ]
    for data in ("t.xlsx", "t.parquet", "t.jsonl", write_csv("u.csv", respelled, header)):
        link(data, out="out", fresh=True)
        assert links() == links("clean"), data


def packed(name, start, block, times):
    Path(name).write_bytes(gzip.compress(start) + gzip.compress(block) * times)


def exploding_workbook():
    with (
        zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED) as book,
        book.open("xl/a.xml", "w") as entry,
    ):
        for _ in range(520):
            entry.write(bytes(2**20))


def laughs():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    Path("c.yaml").write_text("\n".join(["a0: &a0 [x]", *levels, "threshold: *a11"]))


@pytest.mark.parametrize(
    ("make", "flags", "saying"),
    [
        (
            lambda: packed("t.csv.gz", b"id,name\n", b"1,a\n" * 2**20, 2_000),
            "--data t.csv.gz",
            "unpacks to over",
        ),
        (
            lambda: packed("t.csv.gz", b"id,name\n", b"a" * 2**22, 100),
            "--data t.csv.gz",
            "a line of over 64 MB",
        ),
        (
            lambda: packed("t.csv.gz", b'id,name\n1,"', b"a\n" * 2**20, 20),
            "--data t.csv.gz",
            "line 2: a cell runs on",
        ),
        (
            lambda: Path("t.csv.gz").write_bytes(gzip.compress(b"id,a\n1,b\n" * 99)[:-9]),
            "--data t.csv.gz",
            "cut short",
        ),
        (
            lambda: Path("t.csv").write_text("id" + ",a" * 6_000),
            "--data t.csv",
            "over 5,000 columns",
        ),
        (exploding_workbook, "--data t.xlsx", "unpacks to over"),
        (laughs, "--config c.yaml", "over 10 aliases"),
        (
            lambda: Path("c.yaml").write_text("data: " + "[" * 2_000),
            "--config c.yaml",
            "not valid YAML",
        ),
    ],
)
def test_past_a_limit_the_refusal_is_quick_and_small(make, flags, saying):
    def capped():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    make()
    command = [*LUIGI, "--module", "pipeline", "Wash", *flags.split()]
    run = subprocess.run(command, capture_output=True, text=True, preexec_fn=capped)
    assert (run.returncode, "Traceback" in run.stderr) == (1, False)
    assert saying in run.stderr
