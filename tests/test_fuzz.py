"""The parsers that we wrote give a result or a message, whatever they are fed.

DWM_FUZZ=100000 makes a long run of it.
"""

import contextlib
import os
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from test_reading import read

from pipeline import Mistake
from pipeline.planning.config import parse_config
from pipeline.planning.parms import KEYS, read_parms
from pipeline.sql.statement import Statement
from pipeline.sql.syntax import parse
from pipeline.storage.location import Location

fuzzing = settings(max_examples=int(os.getenv("DWM_FUZZ", "300")))


def soup(*pieces, joiner=""):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=14).map(joiner.join)


value = soup("True", "1", "0", ".", "e", "-", "9" * 30, "\t", "Splitter", "٣", "²")


@fuzzing
@given(st.lists(st.tuples(st.sampled_from(list(KEYS)), value).map("=".join) | value, max_size=3))
def test_parameter_files(lines):
    Path("parms.txt").write_bytes("\n".join(lines).encode())
    with contextlib.suppress(Mistake):
        assert read_parms(Location.of("parms.txt"))["method"] == "classic"


SQL = """SELECT TOP 5 VOTE ( a ) AS x , COUNT ( * ) FROM t GROUP BY ENTITY WITH MATCHER truth
    HAVING NOT MAX ( "b" ) > - 1 AND x LIKE 'a%' OR MIN ( a ) IN ( 1 , 'b' ) ORDER BY 1 DESC"""
QUERY = SQL.split()
WORDS = [
    *QUERY,
    "LIMIT",
    "IS",
    "NULL",
    "BETWEEN",
    "UNION",
    "ALL",
    "'",
    '"',
    "/*",
    "--",
    ";",
    ".",
    "1e",
    "",
]


@fuzzing
@given(
    st.dictionaries(
        st.integers(0, len(QUERY) - 1), st.sampled_from(WORDS) | st.text(max_size=2), max_size=3
    )
)
def test_sql(edits):
    sql = " ".join(edits.get(at, word) for at, word in enumerate(QUERY))
    with contextlib.suppress(Mistake) if edits else contextlib.nullcontext():
        assert Statement(parse(sql), ["t"], ["a", "b"]).selected


@fuzzing
@given(
    soup("id", "name", "a", "1", ",", ",", ";", "\t", '"', "\n", "\n", "\r", " ", "sep=", "\ufeff")
)
@example('sep="\nid')
def test_header_finding(content):
    with contextlib.suppress(Mistake):
        names, *rows = read(content)
        assert len(set(names)) == len(names)
        assert all(len(row) == len(names) for row in rows)


@pytest.mark.parametrize(
    "text", ["a: !!bool maybe", "a: !!timestamp x", "a: !!int ''", "? [a]\n: b"]
)
def test_yaml_that_its_library_trips_over(text):
    with pytest.raises(Mistake, match="not valid YAML"):
        parse_config(text, "c.yaml")
