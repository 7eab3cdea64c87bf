"""Turns templates into pages, in which users' text is always text."""

import functools
import re
from collections.abc import Mapping

import jinja2

from pipeline.fingerprints import fingerprint
from pipeline.records import differences
from pipeline.results.report import counted, score_text
from pipeline.terminal import CONTROLS

NUMBER = re.compile(r"\B-\d+|\d+")


def marked(cell: str, other: str | None) -> differences.Cell:
    """Split a cell into pieces, and mark the words that the other cell lacks."""
    words = differences.usual_words([other or ""])
    # Dates with day and month swapped have the same words, and so do amounts of opposite signs.
    has_same_words = other and words == differences.usual_words([cell])
    if has_same_words and NUMBER.findall(cell) != NUMBER.findall(other or ""):
        return [differences.Piece(cell, True)]
    return differences.marked(cell, words)


def differing(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    """Return the columns in which either record has a marked word."""
    pieces = {name: marked(one[name], other[name]) + marked(other[name], one[name]) for name in one}
    return [name for name in one if any(piece.differs for piece in pieces[name])]


def _printable(value: object) -> object:
    """Replace control characters, which could reverse or hide the text around them."""
    if type(value) is not str:
        return value
    return re.sub(CONTROLS, lambda found: found[0] if found[0] in "\t\r" else "\ufffd", value)


templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    finalize=_printable,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters |= {
    "marked": marked,
    "differing": differing,
    "counted": counted,
    "score": functools.partial(score_text, places=3),
    "fingerprint": fingerprint,
}
