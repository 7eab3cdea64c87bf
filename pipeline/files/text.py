"""Bytes as text, for every text file that a user gives us."""

import contextlib
import functools
import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer

from pipeline.errors import Mistake
from pipeline.files.limits import LONGEST_LINE, check_unpacked
from pipeline.storage.place import Place

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
BLOCK = 2**20


@contextlib.contextmanager
def open_text(place: Place) -> Iterator[TextIO]:
    """The file as a stream of text, with its line endings as they are."""
    try:
        with io.TextIOWrapper(_open(place), _encoding(place, place.stamp), newline="") as stream:
            yield stream
    except UnicodeError:
        raise Mistake(
            f"{place} is not text in UTF-8, UTF-16 or Windows-1252 throughout, "
            "or has a NUL character. Save it as UTF-8, with none."
        ) from None


class _Limited(io.RawIOBase):
    """A file's unpacked bytes, for as long as they keep within the limits."""

    def __init__(self, place: Place) -> None:
        self.place, self.stream, self.packed = place, place.open(), place.size or 0
        self.unpacked = self.line = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            block = self.stream.read(min(len(buffer), BLOCK))
        except OSError as error:
            raise Mistake(f"{self.place} is damaged or cut short: {error}") from None
        self.unpacked += len(block)
        self.line = 0 if b"\n" in block or b"\r" in block else self.line + len(block)
        check_unpacked(self.place, self.packed, self.unpacked)
        if self.line > LONGEST_LINE:
            raise Mistake(f"{self.place} has a line of over {LONGEST_LINE >> 20} MB. Shorten it.")
        buffer[: len(block)] = block
        return len(block)

    def close(self) -> None:
        self.stream.close()
        super().close()


def _open(place: Place) -> io.BufferedReader:
    return io.BufferedReader(_Limited(place), BLOCK)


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
    """The first stretch that is not plain ASCII, since a file may be too large to hold.

    All of the file is passed over, so one that is past a limit is refused before any other work.
    """
    sample = bytearray()
    with _open(place) as file:
        while block := file.read(BLOCK):
            if not sample and (not block.isascii() or b"\0" in block):
                sample += block
                while sample[-1] > 127 and (more := file.read(2)):  # end between characters
                    sample += more
    return bytes(sample)


def read_lines(file: Place | Path) -> Iterator[tuple[int, str]]:
    """The number and text of each line that is not blank, without its line ending."""
    with open_text(file if isinstance(file, Place) else Place.of(file)) as stream:
        for number, line in enumerate(stream, start=1):
            if not line.isspace():
                yield number, line.rstrip("\r\n")
