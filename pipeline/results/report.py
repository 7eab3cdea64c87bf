"""report.html: one page that needs nothing else, runs nothing, and is small for any input."""

import functools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pipeline.phases.cleaning.survey import Survey
from pipeline.storage.location import Location

REPORT = "report.html"
MOST_ROWS, LONGEST_TEXT = 200, 600
SIZES = {"1": 1, "2": 2, "3": 3, "4 to 5": 5, "6 to 10": 10, "11 to 100": 100, "over 100": 2**32}
WORD = re.compile(r"(\w+)")


def write_report(
    location: Location,
    title: str,
    summary: Mapping[str, Any],
    survey: Survey,
    tokens: Mapping[str, int],
) -> None:
    sizes, seconds = Counter[str](), Counter[str]()
    for size, clusters in summary["cluster_sizes"].items():
        sizes[next(label for label in SIZES if int(size) <= SIZES[label])] += clusters
    for phase in summary["phases"]:
        seconds[phase["phase"]] += phase["seconds"]
    text = _page().render(
        title=title,
        summary=summary,
        survey=survey,
        tokens=tokens,
        sizes={label: sizes[label] for label in SIZES},
        seconds=seconds,
        most_rows=MOST_ROWS,
    )
    location.write(text.encode())


@functools.cache
def _page() -> Any:
    import jinja2

    pages = jinja2.Environment(
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"count": "{:,}".format, "share": _share, "marked": _marked}
    return pages.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))


def _share(part: float, whole: float) -> str:
    return f"{part / whole:.0%}" if whole else "\N{EN DASH}"


def _marked(rows: Sequence[Sequence[str]]) -> list[list[list[tuple[str, bool]]]]:
    """Split each cell into pieces, and mark the words that most members lack in that column."""
    counts = [
        Counter(word for cell in cells for word in {*WORD.findall(cell.casefold())})
        for cells in zip(*rows, strict=True)
    ]
    filled = [sum(map(bool, cells)) for cells in zip(*rows, strict=True)]
    return [
        [
            [
                (piece, 0 < 2 * count[piece.casefold()] <= members)
                for piece in WORD.split(cell)
                if piece
            ]
            for cell, count, members in zip(row, counts, filled, strict=True)
        ]
        for row in rows
    ]


def _printable(value: object) -> object:
    if type(value) is not str:
        return value
    controls = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
    return re.sub(controls, "\N{REPLACEMENT CHARACTER}", value[:LONGEST_TEXT])
