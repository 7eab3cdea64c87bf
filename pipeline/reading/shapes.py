"""Classifies cells by their look, to tell whether a row fits its columns."""

import re

EMAIL, NUMBER, CODE, TEXT = "email", "number", "code", "text"
_KINDS = re.compile(
    rf"(?P<{EMAIL}>[^\s@]+@[^\s@]+\.\w+)|(?P<{NUMBER}>[^\w]*\d[\W\d]*)|(?P<{CODE}>[^\s\d]*\d\S*)"
)


def kind_of(cell: str) -> str:
    """Return EMAIL, NUMBER (dates and phones too), CODE (one word with a digit) or TEXT."""
    found = _KINDS.fullmatch(cell.strip())
    return (found and found.lastgroup) or TEXT


def shape_of(cell: str) -> str:
    """Replace each run of letters by `a`, and each run of digits by `9`."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "9", cell))
