"""Failures that a line or two can explain, and so are shown without a traceback."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class WashError(Exception):
    """A run cannot go on. The message names the cause and the cure."""


class Mistake(WashError):
    """Something that the user gave is wrong: a file, a setting or a folder."""


def suggest(wrong: str, choices: Iterable[str], most: int | None = None) -> str:
    """Return a sentence that offers the nearest choice, or all of them when none is near."""
    folded = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(wrong.lower(), folded, n=1):
        return f"Did you mean {folded[nearest[0]]!r}?"
    listed = list(map(repr, folded.values()))[:most]
    others = f", and {len(folded) - len(listed):,} more" if len(listed) < len(folded) else ""
    return f"Choose from: {', '.join(listed) or 'nothing'}{others}."


@contextlib.contextmanager
def explaining_storage() -> Iterator[None]:
    """Turn an OSError, such as a full disk, into a message without a traceback."""
    try:
        yield
    except OSError as error:
        raise WashError(f"A file could not be read or written: {error}") from error


@contextlib.contextmanager
def as_mistake(message: str, *errors: type[Exception]) -> Iterator[None]:
    """Replace these errors of a library's parser by a `Mistake` with this message."""
    try:
        yield
    except (WashError, PermissionError):  # neither means that the file is damaged
        raise
    except errors:
        raise Mistake(message) from None
