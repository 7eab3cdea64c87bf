"""Cuts a text file into ranges of whole lines, which can be read without the rest of it."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import BinaryIO, TextIO

from pipeline.errors import as_mistake
from pipeline.reading.text import decoding
from pipeline.storage.location import Location

BYTES_SEARCHED, LINES_TRIED, LINES_SHOWN = 2**17, 200, 20
SHIFTING_ENCODINGS = ("iso2022", "hz", "utf-7")  # A line's meaning depends on those before it.


@dataclass(frozen=True)
class TextRange:
    location: Location
    start: int
    end: int
    codec: str
    errors: str

    def open(self) -> TextIO:
        with self.location.open_seekable() as file:
            file.seek(self.start)
            content = file.read(self.end - self.start)
        with as_mistake(f"{self.location} is not valid {self.codec}.", UnicodeError):
            text = content.decode(self.codec, self.errors)
        # A StringIO would hold four bytes for each character.
        in_utf8 = (text if self.start else text.removeprefix("\ufeff")).encode()
        return io.TextIOWrapper(io.BytesIO(in_utf8), "utf-8", newline="")


def text_ranges(
    location: Location, encoding: str | None, parts: int, is_a_start: Callable[[list[str]], bool]
) -> list[TextRange]:
    """Return up to `parts` ranges, or none if the file is compressed or in UTF-16 or the like.

    A range starts only where `is_a_start` accepts the next few lines.
    """
    codec, errors = decoding(location, encoding)
    with location.open() as unpacked:
        is_plain = type(location) is Location and unpacked.read(8) == location.head(8)
    if not is_plain or "\n".encode(codec) != b"\n" or codec.startswith(SHIFTING_ENCODINGS):
        return []

    def start_after(file: BinaryIO, offset: int) -> int:
        file.seek(offset)
        *whole, _ = file.read(BYTES_SEARCHED).split(b"\n", LINES_TRIED + LINES_SHOWN)
        lines = [f"{line.decode(codec, 'replace')}\n" for line in whole]
        for at in range(1, min(len(whole), LINES_TRIED)):
            offset += len(whole[at - 1]) + 1
            if is_a_start(lines[at : at + LINES_SHOWN]):
                return offset
        return 0

    size = location.size or 0
    with location.open_seekable() as file:
        starts = {start_after(file, size * part // parts) for part in range(1, parts)}
    borders = sorted({0, *starts, size})
    return [TextRange(location, start, end, codec, errors) for start, end in pairwise(borders)]
