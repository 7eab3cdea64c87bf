"""Recognises the row of totals at the end of an exported report."""

import re
from collections.abc import Iterator, Sequence

from pipeline.api import Location, Note, Table

_TOTAL = (
    "(grand |sub-?)?totals?|sum|count|average|summe|gesamt(summe|ergebnis)?|ergebnis|totale|totaal"
    "|total g[eé]n[eé]ral|suma|razem|celkem|итого|всего|合计|总计|合計|총계|합계"
)
_COUNTED = "(rows?|records?)( affected| selected)?"
LABEL = re.compile(rf"(?i)\W*(({_TOTAL})[\W\d]*({_COUNTED}[\W\d]*)?|\d[\d,.]* {_COUNTED}\W*)")
FIGURE = re.compile(r"[\W\d]+([A-Z]{3})?|[A-Z]{3}[\W\d]+")


def is_totals_row(cells: Sequence[str]) -> bool:
    """Whether a row starts with a label such as `Total`, and has only figures after it."""
    label, *figures = [cell.strip() for cell in cells if cell.strip()] or [""]
    return bool(LABEL.fullmatch(label)) and all(map(FIGURE.fullmatch, figures))


def without_totals(location: Location, batches: Iterator[Table], note: Note) -> Iterator[Table]:
    """Drop totals at the very end. A file of one column keeps them: Total is also a name."""
    last = None
    for batch in batches:
        if batch.height:
            if last is not None:
                yield last
            last = batch
    if last is not None:
        while last.height and last.width > 1 and is_totals_row(row := last.row(-1)):
            label = next(filter(None, map(str.strip, row)))
            note(f"{location}: the row {label!r} at the end was taken as totals and left out.")
            last = last.head(-1)
        yield last
