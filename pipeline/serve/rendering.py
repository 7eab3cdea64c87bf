"""Turns templates into pages, in which users' text is always text."""

import re
from collections.abc import Iterator, Mapping

import jinja2

from pipeline.fingerprints import fingerprint
from pipeline.terminal import CONTROLS

WORD = re.compile(r"(\S+)")  # so that a date, an amount or a code is compared as a whole
PUNCTUATION = ".,;:!?()\"'"


def marked(cell: str, other: str | None) -> Iterator[tuple[str, bool]]:
    """Yield the pieces of a cell, each with whether it is a word that the other cell lacks."""
    known = set(map(_plain, WORD.findall(other or ""))) or None  # A blank contradicts nothing.
    for at, piece in enumerate(WORD.split(cell)):
        yield piece, at % 2 == 1 and known is not None and _plain(piece) not in known


def differing(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    """Return the columns in which either record has a marked word."""
    return [
        name
        for name in one
        if any(
            mark for _, mark in [*marked(one[name], other[name]), *marked(other[name], one[name])]
        )
    ]


def _plain(word: str) -> str:
    return word.casefold().strip(PUNCTUATION)


def _counted(number: int, one: str, several: str = "") -> str:
    return f"{number:,} {one if number == 1 else several or one + 's'}"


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
    "counted": _counted,
    "score": "{:.3f}".format,
    "fingerprint": fingerprint,
}
