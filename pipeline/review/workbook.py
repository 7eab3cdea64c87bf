"""The review workbook, on its way to a person and back."""

import base64
import datetime
import functools
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.api import Mistake, suggest
from pipeline.fingerprints import fingerprint
from pipeline.protocols.readers import Dialect
from pipeline.reading.tables import read_table
from pipeline.storage.location import Location
from pipeline.workspace.verdicts import Identity, VerdictFile

SHEET = "Review"
ANSWERS = {"same": True, "different": False, "unsure": None}
OURS = ["verdict", "score", "now", "left", "right", "left key", "right key"]
FROM_THE_BROWSER = "answered-in-the-browser-"  # starts the name of a passing file of Serve's
LONGEST_CELL = 32_767  # Excel's limit


@dataclass(frozen=True)
class Question:
    left: Identity
    right: Identity
    score: float | None  # None for two members of a cluster that were never compared
    together: bool
    cells: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class AnsweredRow:
    """A record is only a name if its row was added by hand."""

    left: Identity | str
    right: Identity | str
    same: bool | None

    @property
    def names(self) -> tuple[str, str]:
        left, right = (end if isinstance(end, str) else end.name for end in (self.left, self.right))
        return left, right


def write_review(
    location: Location, columns: Sequence[str], questions: Sequence[Question], last_answer: int
) -> None:
    """Its keys carry the workbook's id, which differs if the questions follow a later answer."""
    import xlsxwriter

    shown = [end.model_dump() for asked in questions for end in (asked.left, asked.right)]
    key = functools.partial(_key, fingerprint(shown, last_answer))
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime.datetime(2000, 1, 1)})  # so that repeats are equal
        sheet = book.add_worksheet(SHEET)
        # Formatted as text, so that editing a cell turns it into no number or formula.
        plain, heading, differing, answer = (
            book.add_format({"num_format": "@", **style})
            for style in ({}, {"bold": 1}, {"bg_color": "#FFF0B3"}, {"bg_color": "#DDEBF7"})
        )
        names = [*OURS, *(f"{name} ({side})" for name in columns for side in ("left", "right"))]
        widths = [len(name) for name in names]
        for column, name in enumerate(names):
            sheet.write_string(0, column, name, heading)
        for row, asked in enumerate(questions, start=1):
            ends, now = (asked.left, asked.right), "together" if asked.together else "apart"
            score = "" if asked.score is None else f"{asked.score:.2f}"
            ours = [score, now, *(end.name for end in ends), *map(key, ends)]
            cells = [("", answer), *((text, plain) for text in ours)]
            for one, other in asked.cells:
                style = plain if one.casefold() == other.casefold() else differing
                cells += [(one, style), (other, style)]
            for column, (text, style) in enumerate(cells):
                widths[column] = max(widths[column], len(text))
                _write_text(sheet, row, column, text[:LONGEST_CELL], style)
        for column, (name, width) in enumerate(zip(names, widths, strict=True)):
            hidden = {"hidden": name in ("left key", "right key")}
            sheet.set_column(column, column, min(max(width + 2, 10), 40), plain, hidden)
        choices = {"validate": "list", "source": list(ANSWERS)}
        sheet.data_validation(1, 0, len(questions) + 100, 0, choices)
        sheet.freeze_panes(1, 1)
    location.write(content.getbuffer())


def read_answers(location: Location) -> tuple[VerdictFile, list[AnsweredRow]]:
    """From the workbook, or from any table with the columns verdict, left and right."""
    table = read_table(location, Dialect(sheet=SHEET), lambda note: None)
    names = [name.lower() for name in table.names]
    for needed in ("verdict", "left", "right"):
        if needed not in names:
            raise Mistake(
                f"{location} has no column {needed!r}. Give --verdicts a review workbook."
            )
    answered, workbooks = [], set()
    for cells in (row for batch in table.batches for row in batch.rows()):
        row = dict(zip(names, cells, strict=True))
        keys = {side: _decoded(row.get(f"{side} key", "")) for side in ("left", "right")}
        workbooks |= {str(key["workbook"]) for key in keys.values() if "workbook" in key}
        if verdict := row["verdict"].strip().lower():
            if verdict not in ANSWERS:
                raise Mistake(
                    f"{location}: the verdict on {row['left']!r} and {row['right']!r} is "
                    f"{row['verdict']!r}. {suggest(verdict, ANSWERS)}"
                )
            left, right = (_record(row[side], key) for side, key in keys.items())
            answered.append(AnsweredRow(left, right, ANSWERS[verdict]))
    workbook = min(workbooks, default=None)
    return VerdictFile(name=location.name, digest=location.digest(), workbook=workbook), answered


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)


def _key(workbook: str, record: Identity) -> str:
    """In letters and digits, which no spreadsheet changes."""
    fields = {**record.model_dump(), "workbook": workbook}
    text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
    return "k" + base64.b32encode(text.encode()).decode().replace("=", "0")


def _decoded(key: str) -> dict[str, Any]:
    """Empty for a key that is blank or damaged. One of format 1 names no workbook."""
    try:
        return dict(json.loads(base64.b32decode(key[1:].replace("0", "="))))
    except (ValueError, TypeError, RecursionError):
        return {}


def _record(name: str, key: dict[str, Any]) -> Identity | str:
    try:
        record = Identity.model_validate(key)
    except ValueError:
        return name
    # A row may have been copied, and its names typed over. Excel may have dropped leading zeros.
    return record if record.name.strip().lstrip("'0") == name.strip().lstrip("'0") else name
