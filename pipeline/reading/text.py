"""Bytes as text, for every text file that a user gives us."""

import codecs
import contextlib
import functools
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from pipeline.errors import Mistake
from pipeline.reading.limits import LONGEST_LINE, check_unpacked
from pipeline.storage.location import Location

BLOCK, SAMPLE_WORDS = 2**20, 500
USUAL_LEGACY_ENCODING = "cp1252"
STRAY_BYTES = "dwm-stray-bytes"  # the name of our handler for errors in decoding


@contextlib.contextmanager
def open_text(location: Location, encoding: str | None = None) -> Iterator[TextIO]:
    """The file as a stream of text, with its line endings as they are."""
    encoding = _encoding(location, encoding, location.stamp)
    is_dirty = encoding == "utf-8" and _survey(location, location.stamp).has_stray_bytes
    try:
        with _decoded(location, encoding, STRAY_BYTES if is_dirty else "strict") as stream:
            yield stream
    except UnicodeDecodeError:
        line = next(_undecodable_lines(location, encoding), 1)
        raise Mistake(
            f"{location}, line {line}, is not valid {encoding}.\n"
            "Correct that line, or name the file's encoding with --encoding."
        ) from None
    except UnicodeError as error:  # such as UTF-16 without its byte-order mark
        raise Mistake(f"{location} is not {encoding}: {error}. Check --encoding.") from None


def read_lines(file: Location | Path, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """The number and text of each line that is not blank, without its line ending."""
    with open_text(file if isinstance(file, Location) else Location.of(file), encoding) as stream:
        for number, line in enumerate(stream, start=1):
            if not line.isspace():
                yield number, line.rstrip("\r\n")


def note_encoding(location: Location, encoding: str | None, note: Callable[[str], None]) -> None:
    """Tell the user which encoding the file is read in, unless all of it is UTF-8."""
    if (used := _encoding(location, encoding, location.stamp)) != "utf-8":
        advice = "" if encoding else " If its letters look wrong, pass --encoding."
        note(f"{location} was read as {used}.{advice}")
    elif _survey(location, location.stamp).has_stray_bytes:
        first, *others = _undecodable_lines(location, used)
        more = f", and on {len(others):,} more lines," if others else ""
        note(
            f"{location}: the bytes on line {first}{more} that are not UTF-8 were read as "
            f"{USUAL_LEGACY_ENCODING}."
        )


class _Limited(io.RawIOBase):
    """A file's unpacked bytes, for as long as they keep within the limits."""

    def __init__(self, location: Location) -> None:
        self.location, self.stream, self.packed = location, location.open(), location.size or 0
        self.unpacked = self.line = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            block = self.stream.read(min(len(buffer), BLOCK))
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise Mistake(f"{self.location} is damaged or cut short: {error}") from None
        self.unpacked += len(block)
        self.line = 0 if b"\n" in block or b"\r" in block else self.line + len(block)
        check_unpacked(self.location, self.packed, self.unpacked)
        if self.line > LONGEST_LINE:
            raise Mistake(
                f"{self.location} has a line of over {LONGEST_LINE >> 20} MB. Shorten it."
            )
        buffer[: len(block)] = block
        return len(block)

    def close(self) -> None:
        self.stream.close()
        super().close()


def _open(location: Location) -> io.BufferedReader:
    return io.BufferedReader(_Limited(location), BLOCK)


def _decoded(location: Location, encoding: str, errors: str) -> TextIO:
    codec = "utf-8-sig" if encoding == "utf-8" else encoding  # which allows a byte-order mark
    return io.TextIOWrapper(_open(location), codec, errors, newline="")


def _undecodable_lines(location: Location, encoding: str) -> Iterator[int]:
    with (
        _decoded(location, encoding, "replace") as one,
        _decoded(location, encoding, "ignore") as other,
    ):
        yield from (n for n, line in enumerate(one, start=1) if line != other.readline())


@functools.lru_cache
def _encoding(location: Location, given: str | None, stamp: object) -> str:
    sample = _survey(location, stamp).sample
    encoding = given or (_detected(sample) if sample else "utf-8")
    if encoding is None or "\0" in sample.decode(encoding, "ignore"):
        raise Mistake(
            f"{location} is not text, or has a NUL character. Save it as UTF-8, with none."
        )
    return codecs.lookup(encoding).name.removesuffix("-sig")


def _detected(sample: bytes) -> str | None:
    """The best of chardet's guesses. A few accents fit many encodings, so the usual one leads."""
    import chardet

    def merit(guess: chardet.DetectionDict) -> float:
        is_usual = guess["encoding"] == USUAL_LEGACY_ENCODING
        return 2 * guess["confidence"] + 0.015 if is_usual else guess["confidence"]

    # Not the code pages of DOS, in which chardet would take an amount such as £500 for Greek.
    era = chardet.EncodingEra
    in_use = era.MODERN_WEB | era.LEGACY_ISO | era.LEGACY_MAC
    guesses = chardet.detect_all(
        sample,
        encoding_era=in_use,
        ignore_threshold=True,
        prefer_superset=True,
        compat_names=False,
    )
    return max(guesses, key=merit)["encoding"]


class _Survey(NamedTuple):
    sample: bytes  # what the encoding is told by, or nothing for UTF-8
    has_stray_bytes: bool = False  # whether it is UTF-8 but for some bytes


@functools.lru_cache
def _survey(location: Location, stamp: object) -> _Survey:
    """The sample has the first words that are not ASCII. The rest of a table misleads a detector.

    All of the file is passed over, so one that is past a limit is refused before any other work.
    """
    words: list[bytes] = []
    wide, is_valid = b"", True
    with _open(location) as file:
        while block := file.read(BLOCK) + file.readline():
            if b"\0" in block:  # UTF-16, which cannot be cut into words, or else no text at all
                wide = wide or block
            elif not block.isascii():
                is_valid = is_valid and _is_utf8(block)
                words += itertools.islice(_accented_words(block), SAMPLE_WORDS - len(words))
    if wide:
        return _Survey(wide)
    if 2 * sum(map(_is_utf8, words)) >= len(words):
        return _Survey(b"", has_stray_bytes=not is_valid)
    # A lone symbol fits any encoding.
    return _Survey(b" ".join([b"", *(word for word in words if len(word) > 2), b""]))


def _accented_words(block: bytes) -> Iterator[bytes]:
    for line in block.splitlines():
        if not line.isascii():
            yield from (word for word in re.findall(rb"[0-9@-\xff]+", line) if not word.isascii())


def _is_utf8(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def _stray_bytes_as_text(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode(USUAL_LEGACY_ENCODING, "replace"), error.end


codecs.register_error(STRAY_BYTES, _stray_bytes_as_text)
