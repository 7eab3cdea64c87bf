"""What a cell looks like, by which a row is seen to fit its columns or not."""

import re

EMAIL, NUMBER, CODE, TEXT = "email", "number", "code", "text"
_KINDS = re.compile(
    rf"(?P<{EMAIL}>[^\s@]+@[^\s@]+\.\w+)|(?P<{NUMBER}>[^\w]*\d[\W\d]*)|(?P<{CODE}>[^\s\d]*\d\S*)"
)


def kind_of(cell: str) -> str:
    """A number may be a date or a phone. A code is one word with a digit. All else is text."""
    found = _KINDS.fullmatch(cell.strip())
    return (found and found.lastgroup) or TEXT


def shape_of(cell: str) -> str:
    """The cell with `a` for each run of letters, and `9` for each run of digits."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "9", cell))
