"""Bytes as text, for every text file that a user gives us."""

import contextlib
import functools
import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import charset_normalizer

from pipeline.errors import Mistake
from pipeline.files.place import Place

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@contextlib.contextmanager
def open_text(place: Place) -> Iterator[TextIO]:
    """The file as a stream of text, with its line endings as they are."""
    try:
        with io.TextIOWrapper(place.open(), _encoding(place, place.stamp), newline="") as stream:
            yield stream
    except UnicodeError:
        raise Mistake(
            f"{place} is not text in UTF-8, UTF-16 or Windows-1252 throughout. Save it as UTF-8."
        ) from None


@functools.lru_cache
def _encoding(place: Place, stamp: object) -> str:
    matches = charset_normalizer.from_bytes(
        _telling_sample(place),
        cp_isolation=ENCODINGS,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    # By our order and not by its taste: it finds "â„¢" a likelier text than "™".
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        raise UnicodeError
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding


def _telling_sample(place: Place) -> bytes:
    """The first stretch that is not plain ASCII, since a file may be too large to hold."""
    with place.open() as file:
        while block := file.read(2**20):
            while block[-1] > 127 and (more := file.read(2)):  # end between characters
                block += more
            if not block.isascii() or b"\0" in block:
                return block
    return b""


def read_lines(file: Place | Path) -> Iterator[tuple[int, str]]:
    """The number and text of each line that is not blank, without its line ending."""
    with open_text(file if isinstance(file, Place) else Place.of(file)) as stream:
        for number, line in enumerate(stream, start=1):
            if not line.isspace():
                yield number, line.rstrip("\r\n")
