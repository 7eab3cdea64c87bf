"""Opens a user's text file: detects its encoding, and enforces the size limits."""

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

from pipeline.errors import Mistake, WashError
from pipeline.reading.limits import LONGEST_LINE, check_unpacked
from pipeline.storage.location import Location

BLOCK, SAMPLE_WORDS = 2**20, 500
USUAL_LEGACY_ENCODING = "cp1252"
STRAY_BYTES = "dwm-stray-bytes"  # the name of our handler for errors in decoding


@contextlib.contextmanager
def open_text(location: Location, encoding: str | None = None) -> Iterator[TextIO]:
    """Open the file as text, keeping its line endings. The encoding is detected if None."""
    encoding, errors = decoding(location, encoding)
    try:
        with _decoded(location, encoding, errors) as stream:
            yield stream
    except UnicodeDecodeError:
        line = next(_undecodable_lines(location, encoding), 1)
        raise Mistake(
            f"{location}, line {line}, is not valid {encoding}.\n"
            "Correct that line, or name the file's encoding with --encoding."
        ) from None
    except UnicodeError as error:  # such as UTF-16 without its byte-order mark
        raise Mistake(f"{location} is not {encoding}: {error}. Check --encoding.") from None


def decoding(location: Location, encoding: str | None) -> tuple[str, str]:
    """Return the file's codec, and the name of the handler for bytes that it cannot decode."""
    encoding = _encoding(location, encoding)
    is_dirty = encoding == "utf-8" and _scan(location, location.stamp).has_stray_bytes
    return encoding, STRAY_BYTES if is_dirty else "strict"


def read_lines(file: Location | Path, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line that is not blank, without its line ending."""
    with open_text(file if isinstance(file, Location) else Location.of(file), encoding) as stream:
        for number, line in enumerate(stream, start=1):
            if not line.isspace():
                yield number, line.rstrip("\r\n")


def note_encoding(location: Location, encoding: str | None, note: Callable[[str], None]) -> None:
    """Tell the user which encoding the file is read in, unless all of it is UTF-8."""
    if (used := _encoding(location, encoding)) != "utf-8":
        advice = "" if encoding else " If its letters look wrong, pass --encoding."
        note(f"{location} was read as {used}.{advice}")
    elif _scan(location, location.stamp).has_stray_bytes:
        first, *others = _undecodable_lines(location, used)
        more = f", and on {len(others):,} more lines," if others else ""
        note(
            f"{location}: the bytes on line {first}{more} that are not UTF-8 were read as "
            f"{USUAL_LEGACY_ENCODING}."
        )


class _Limited(io.RawIOBase):
    """A stream of a file's unpacked bytes, which raises `Mistake` when a limit is passed."""

    def __init__(self, location: Location) -> None:
        self.file, self.stream = location, location.open()
        self.packed = location.size or 0
        self.unpacked = self.line = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            block = self.stream.read(min(len(buffer), BLOCK))
        except WashError:  # from the store, and no fault of the file
            raise
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise Mistake(f"{self.file} is damaged or cut short: {error}") from None
        self.unpacked += len(block)
        self.line = 0 if b"\n" in block or b"\r" in block else self.line + len(block)
        check_unpacked(self.file, self.packed, self.unpacked)
        if self.line > LONGEST_LINE:
            raise Mistake(f"{self.file} has a line of over {LONGEST_LINE >> 20} MB. Shorten it.")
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


def _undecodable_lines(file: Location, encoding: str) -> Iterator[int]:
    with _decoded(file, encoding, "replace") as one, _decoded(file, encoding, "ignore") as other:
        yield from (n for n, line in enumerate(one, start=1) if line != other.readline())


def _encoding(file: Location, given: str | None) -> str:
    sample = _scan(file, file.stamp).sample
    encoding = given or (_detected(sample) if sample else "utf-8")
    if encoding is None or "\0" in sample.decode(encoding, "ignore"):
        raise Mistake(f"{file} is not text, or has a NUL character. Save it as UTF-8, with none.")
    return codecs.lookup(encoding).name.removesuffix("-sig")


@functools.lru_cache
def _detected(sample: bytes) -> str | None:
    """Return chardet's best guess. A few accents fit many encodings, so cp1252 is favoured."""
    import chardet

    def merit(guess: chardet.DetectionDict) -> float:
        is_usual = guess["encoding"] == USUAL_LEGACY_ENCODING
        return 2 * guess["confidence"] + 0.015 if is_usual else guess["confidence"]

    # Not the code pages of DOS, in which chardet would take an amount such as £500 for Greek.
    era = chardet.EncodingEra
    eras = era.MODERN_WEB | era.LEGACY_ISO | era.LEGACY_MAC
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, encoding_era=eras, prefer_superset=True, compat_names=False
    )
    return max(guesses, key=merit)["encoding"]


class _Scan(NamedTuple):
    sample: bytes  # the bytes to detect the encoding from, or none for UTF-8
    has_stray_bytes: bool = False  # whether it is UTF-8 but for some bytes


@functools.lru_cache
def _scan(location: Location, stamp: object) -> _Scan:
    """Read the whole file once, so that one over a limit is refused before any other work.

    The sample has only the first words that are not ASCII, since the rest misleads a detector.
    `stamp` is the key of the cache.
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
        return _Scan(wide)
    if 2 * sum(map(_is_utf8, words)) >= len(words):
        return _Scan(b"", has_stray_bytes=not is_valid)
    # A lone symbol fits any encoding.
    return _Scan(b" ".join([b"", *(word for word in words if len(word) > 2), b""]))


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
