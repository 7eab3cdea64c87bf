"""Workbooks, JSON and typed Parquet give what the CSV file would, within stated limits."""

import datetime
import functools
import gzip
import io
import json
import resource
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import polars as pl
import pyarrow as pa
import pytest
from helpers import CLASSIC, LUIGI, links, redone
from people import HEADER, people, write_csv
from test_reading import NAMES, ROWS, read, text

from pipeline import Mistake, link
from pipeline.api import Reader, plugin_named
from pipeline.testing import check_reader, check_writer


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


@pytest.mark.parametrize(
    ("number", "number_format", "shown"),
    [
        (1.23456789012345e18, "General", "1234567890123450000"),
        (1.234567890123457e18, "0", "1234567890123450000"),
        (0.00001, "0.00E+00", "0.00001"),
        (1234.5, "#,##0.00", "1234.5"),
        (42, "[$-409]00000_)", "00042"),
        (42, '"No. "0000', "0042"),
        (-4.5, "000.00", "-004.5"),
        (2134, "[<=99999]00000;00000\\-0000", "02134"),
        (21341234, "[<=99999]00000;00000\\-0000", "021341234"),
        (612345678, '0#" "##" "##" "##" "##', "0612345678"),
        (612345678, "\\0#", "0612345678"),
    ],
)
def test_a_number_keeps_its_zeros_and_gains_no_digits(number, number_format, shown):
    book = openpyxl.Workbook()
    book.active.append(["id"])
    book.active.cell(2, 1, number).number_format = number_format
    book.save(content := io.BytesIO())
    assert read(content.getvalue(), "t.xlsx") == [["id"], [shown]]


def test_a_formula_gives_its_saved_value_or_a_note():
    import xlsxwriter

    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["id", "a", "b", "c"])
        sheet.write_column(0, 1, ["name", "Ann"])
        sheet.write_formula(2, 1, '="B" & "o"', None, "Bo")
    expected = [["id", "name"], ["a", "Ann"], ["b", "Bo"], ["c", ""]]
    assert read(content.getvalue(), "t.xlsx", notes := []) == expected
    assert notes == []
    unsaved = workbook(people=[*expected[:3], ["c", "=B2"], ["d", "=B3"]])
    assert read(unsaved, "t.xlsx", notes) == [*expected, ["d", ""]]
    assert len(notes) == 1
    assert "without a value were read as blank: 2, from row 4 on." in notes[0]


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, inside in files.items():
            archive.writestr(name, inside)
    return content.getvalue()


TYPED = [["id", "name", "born", "member"], ["00123", "Zoë  Lee", "1971-03-09", "TRUE"]]


def test_an_xls_workbook():
    import xlwt

    book = xlwt.Workbook()
    hidden, sheet = book.add_sheet("old"), book.add_sheet("people")
    hidden.visibility = 1
    values = [123, "Zoë  Lee", datetime.date(1971, 3, 9), True]
    for column, number_format in enumerate(["00000", "@", "DD/MM/YY", "General"]):
        hidden.write(0, column, "hidden")
        sheet.write(0, column, TYPED[0][column])
        sheet.write(1, column, values[column], xlwt.easyxf(num_format_str=number_format))
    book.save(content := io.BytesIO())
    assert read(content.getvalue(), "t.xls") == TYPED


def test_an_xls_file_that_is_something_else():
    assert read(text(delimiter="\t"), "t.xls") == [NAMES, *ROWS]
    assert read(workbook(people=[NAMES, *ROWS]), "t.xls") == [NAMES, *ROWS]
    with pytest.raises(Mistake, match="cannot be read"):
        read("<html><table><tr><td>id</td></tr></table></html>", "t.xls")


def test_an_ods_workbook():
    def row(*cells, times=1):
        inner = "".join(
            f"<table:table-cell {kind}><text:p>{shown}</text:p></table:table-cell>"
            for kind, shown in cells
        )
        rest = '<table:table-cell table:number-columns-repeated="16000"/>'
        return (
            f'<table:table-row table:number-rows-repeated="{times}">{inner}{rest}</table:table-row>'
        )

    record = row(
        ('office:value-type="float" office:value="123"', "00123"),
        ("", "Zoë <text:s/><text:span>Lee</text:span>"),
        ('office:value-type="date" office:date-value="1971-03-09"', "09.03.71"),
        ('office:value-type="boolean" office:boolean-value="true"', "WAHR"),
        times=2,
    )
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "style", "table", "text")
    )
    content = f"""<office:document-content {spaces}>
        <style:style style:name="ta2"><style:table-properties table:display="false"/></style:style>
        <table:table table:name="old" table:style-name="ta2">{record}</table:table>
        <table:table table:name="people">
        {row(*(("", name) for name in TYPED[0]))}{record}{row(times=10**6)}
        </table:table></office:document-content>"""
    assert read(zipped({"content.xml": content}), "t.ods") == [*TYPED, TYPED[1]]


def test_a_strict_workbook():
    usual = zipfile.ZipFile(io.BytesIO(workbook(people=[NAMES, *ROWS])))
    strict = {name: usual.read(name) for name in usual.namelist()}
    for part in (b"spreadsheetml", b"officeDocument", b"drawingml"):
        old, new = b"schemas.openxmlformats.org/%b/2006" % part, b"purl.oclc.org/ooxml/%b" % part
        strict = {name: content.replace(old, new) for name, content in strict.items()}
    assert read(zipped(strict), "t.xlsx") == [NAMES, *ROWS]


def test_a_zip_of_one_table():
    from_a_mac = {"export/t.csv": text(), "__MACOSX/export/._t.csv": "\0"}
    assert read(zipped(from_a_mac), "t.zip") == [NAMES, *ROWS]
    assert read(zipped({"t.xlsx": workbook(people=[NAMES, *ROWS])}), "t.zip") == [NAMES, *ROWS]
    with pytest.raises(Mistake, match="holds 2 files"):
        read(zipped({"a.csv": text(), "b.csv": text()}), "t.zip")
    with pytest.raises(Mistake, match="damaged"):
        read(zipped(from_a_mac)[:-30], "t.zip")


@pytest.mark.parametrize("indent", [None, 2])
def test_json_that_wraps_its_records(indent):
    records = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
    wrapped = {"total": 3, "errors": [], "data": {"people": records}}
    assert read(json.dumps(wrapped, indent=indent), "t.json") == [NAMES, *ROWS]
    in_turn = "\n".join(json.dumps(record, indent=indent) for record in records)
    assert read(in_turn, "t.json") == [NAMES, *ROWS]

    two = json.dumps({"links": [{"next": "2"}], "people": records}, indent=indent)
    with pytest.raises(Mistake, match=r"several lists.*'links', 'people'"):
        read(two, "t.json")
    assert read(two, "t.json", sheet="people") == [NAMES, *ROWS]
    with pytest.raises(Mistake, match="no list of records"):
        read(json.dumps({"name": {"0": "Ann", "1": "Bo"}}, indent=indent), "t.json")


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


@pytest.mark.parametrize(
    ("column", "hours", "every"), [("born", 0, 1), ("joined", 0, 2), ("Order date", 7, 1)]
)
def test_serial_dates_give_the_same_roles_and_scores(column, hours, every):
    rows, entities = people(120)
    days = [9_000 + 211 * entity + entity * hours % 24 / 24 for entity in entities]
    zero = datetime.datetime(1899, 12, 30)
    dates = [str(zero + datetime.timedelta(day)).removesuffix(" 00:00:00") for day in days]
    serials = [date if n % every else f"{days[n]:.13g}" for n, date in enumerate(dates)]
    results = []
    for name, cells in (("dates", dates), ("serials", serials)):
        dated = [[*row, cell] for row, cell in zip(rows, cells, strict=True)]
        results.append(link(write_csv(f"{name}.csv", dated, [*HEADER, column])))
    assert results[1].summary["roles"] == results[0].summary["roles"]
    assert results[1].links.equals(results[0].links)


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


class Elements(Reader):
    """One name in each XML element."""

    name = "elements"
    endings = (".xml",)

    def arrow(self, file):
        names = [element.text for element in ElementTree.parse(file.open()).getroot()]
        return pa.table({"id": range(len(names)), "name": names}).to_reader()


def test_a_package_adds_a_format(register, monkeypatch):
    Path("names.xml").write_text("<?xml version='1.0'?><a><b>Ada King</b><b/><b>Ada King</b></a>")
    register(Elements)
    check_reader(Elements, "names.xml")
    run = functools.partial(link, "names.xml", out="out", **CLASSIC)
    assert run().links["id"].to_list() == ["0", "1", "2"]
    monkeypatch.setattr(Elements, "version", "2")
    run()
    assert "Read" in redone()
    register(type("Rival", (Elements,), {"name": "rival"}))
    with pytest.raises(Mistake, match="could be elements or rival"):
        run()


@pytest.mark.parametrize("name", ["csv", "parquet"])
def test_the_built_in_writers_conform(name):
    check_writer(type(plugin_named("writer", name)))


def test_an_unknown_format_is_refused_by_name(table):
    with pytest.raises(Mistake, match=r"no writer named 'parqet'\. Did you mean 'parquet'"):
        link(table, format="parqet")
