"""A file that workers read in splits gives what it gives when it is read whole."""

import gzip
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_reading import text

from pipeline import Mistake, link
from pipeline.engines.local import LocalEngine
from pipeline.flow.flow import Flow
from pipeline.flow.sink import Sink
from pipeline.reading import loading
from pipeline.reading.layouts import Layout
from pipeline.reading.sources import find_sources
from pipeline.settings import RunSettings
from pipeline.storage.location import Location

HEADER = ["id", "name", "note"]
ROWS = [[f"r{n}", f"Zoë Müller {n}", f"Café {n}"] for n in range(200)]


def loaded(name, parts):
    """The rows and notes, or the message, and into how many splits the file was cut."""
    flow, given = Flow(LocalEngine(2**30), Location.of("work"), parts), RunSettings()
    sink, splits = Sink.within(flow.folder), 0
    try:
        (file,) = Layout(find_sources([name]), given, None, flow).files
        splits = len(file.splits)
        ((batches, notes),) = loading.load(flow, sink, [file], given)
    except Mistake as mistake:
        return str(mistake), splits
    tables = sink.listed([batch.name for batch in batches]).tables()
    return ([row for table in tables for row in table.rows()], notes), splits


def saved(content, name="t.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.mark.parametrize(
    "content",
    [
        *(text([HEADER, *ROWS]).encode(encoding) for encoding in ("utf-8", "utf-8-sig", "cp1252")),
        text([HEADER, *ROWS], delimiter=";", lineterminator="\n").removesuffix("\n"),
        text([["Customers"], [], HEADER, *ROWS, ["Total", "200", ""]]),
        text([HEADER, *([*row[:2], "one\ntwo, three\nfour"] for row in ROWS)]),
        text([HEADER, *ROWS]).encode().replace("é 150".encode(), b"\xe9 150"),
    ],
    ids=["utf-8", "bom", "cp1252", "semicolons", "title and totals", "line breaks", "stray byte"],
)
def test_ordinary_files_are_never_read_whole(content, monkeypatch):
    (rows, notes), _ = loaded(saved(content), 1)
    monkeypatch.setattr(loading, "_batches", lambda *given: pytest.fail("It was read whole."))
    assert loaded("t.csv", 5) == ((rows, notes), 5)
    assert [row[0] for row in rows] == [row[0] for row in ROWS]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (gzip.compress(text([HEADER, *ROWS]).encode()), "t.csv.gz"),
        (text([HEADER, *ROWS]).encode("utf-16"), "t.csv"),
    ],
    ids=["gzip", "utf-16"],
)
def test_a_file_that_cannot_be_cut_is_read_whole(content, name):
    (rows, _), splits = loaded(saved(content, name), 5)
    assert (rows, splits) == (list(map(tuple, ROWS)), 0)


def test_a_cut_inside_a_cell_that_looks_like_rows_loses_nothing():
    pasted = "\n".join(["pasted:", *map(",".join, ROWS), "the end"])
    rows = [*ROWS[:30], ["big", "Ann", pasted], *ROWS[30:60]]
    (found, _), splits = loaded(saved(text([HEADER, *rows])), 5)
    assert splits == 5
    assert found == list(map(tuple, rows))


def test_messages_name_the_line_in_the_whole_file():
    message, splits = loaded(saved(text([HEADER, *ROWS, ["a", "b", "c", "d"], *ROWS])), 5)
    assert splits == 5
    assert "line 202, has 4 cells" in message
    (_, notes), _ = loaded(saved(text([HEADER, *ROWS, HEADER, *ROWS])), 5)
    assert notes == ["t.csv: line 202 repeats the header and was left out."]


def test_parquet_is_split_by_row_groups():
    pl.DataFrame({"id": range(100), "name": "Ann"}).write_parquet("t.parquet", row_group_size=10)
    assert loaded("t.parquet", 4) == (([(str(n), "Ann") for n in range(100)], []), 4)


cells = st.lists(st.sampled_from(["a", "é", ",", '"', "\n", "\r\n", "x,y,z\n"]), max_size=5)
odd_rows = st.lists(cells.map("".join), max_size=4).map(lambda row: text([row]))
lines = st.just("r1,Ann Lee,Leeds\n") | odd_rows | st.sampled_from(['"', "Total,3,\n", "\n"])


@settings(max_examples=60)
@given(st.lists(st.tuples(lines, st.integers(1, 8)), max_size=10), st.integers(2, 6))
def test_any_text_gives_the_same_rows_notes_or_message(runs, parts):
    saved(text([HEADER, *ROWS[:3]]) + "".join(line * times for line, times in runs))
    assert loaded("t.csv", parts)[0] == loaded("t.csv", 1)[0]


@pytest.mark.parametrize("second", ["3,Cy\n3,Di\n", "1,Cy\n4,Di\n"], ids=["within", "across"])
def test_a_column_that_repeats_anywhere_in_a_folder_of_parts_is_no_id(second):
    Path("parts").mkdir()
    saved("customer_id,name\n1,Ann\n2,Bo\n", "parts/part-0.csv")
    saved(f"customer_id,name\n{second}", "parts/part-1.csv")
    summary = link("parts", method="classic").summary
    assert summary["id_columns"] == {"parts": None}
    assert summary["evidence_columns"] == ["customer_id", "name"]
