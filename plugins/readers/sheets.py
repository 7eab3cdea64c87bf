"""A sheet of any kind of workbook, and the conversion of its typed cells to text."""

import datetime
import decimal
import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from .headers import Row

DIGITS = 15  # as many as a spreadsheet keeps
EXACT = 2**53  # a floating-point number holds every whole number up to here


@dataclass(frozen=True)
class Sheet:
    name: str
    is_visible: bool
    rows: Callable[[], Iterator[Row]]
    uncomputed: set[tuple[int, int]] = field(default_factory=set)
    """The row and column of each formula without a saved value, in the rows read so far."""


def cell_text(value: object, number_format: str = "General") -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case datetime.datetime():
            return str(value.replace(microsecond=0)).removesuffix(" 00:00:00")
        case int() | float():
            whole, point, fraction = _digits(abs(value)).partition(".")
            zeros, width = _padding(_section(number_format, value))
            return ("-" if value < 0 else "") + zeros + whole.zfill(width) + point + fraction
    return str(value)


def _digits(number: float) -> str:
    """Write a number without an exponent, and without floating-point noise."""
    if isinstance(number, int) or (number.is_integer() and number <= EXACT):
        return str(int(number))
    # A spreadsheet cuts a long id off, but rounds a fraction.
    rounding = decimal.ROUND_DOWN if number > EXACT else decimal.ROUND_HALF_UP
    return f"{decimal.Decimal(repr(number)).normalize(decimal.Context(DIGITS, rounding)):f}"


def _section(number_format: str, number: float) -> str:
    """Return the part of a format such as `[<=99999]00000;00000-0000` for this number."""
    *sections, last = number_format.split(";")
    for section in sections:
        limit = re.search(r"\[(<=?|>=?)(\d+)\]", section)
        if limit is None:
            return section
        relation = "<" if number < int(limit[2]) else ">" if number > int(limit[2]) else "="
        if relation in limit[1]:
            return section
    return last


@functools.lru_cache
def _padding(section: str) -> tuple[str, int]:
    """Return the zeros that a format like `\\0#` prepends, and the width that `00000` pads to."""
    section = re.sub(r"\[[^]]*\]|[_*].", "", section)
    literal = re.match(r'(\\0|"0+")*', section)
    mask = re.sub(r'"[^"]*"|\\.', "", section)
    if mask.count(".") < 2:  # several points only group the digits, as in a French phone number
        mask = re.split("[.Ee]", mask)[0]
    width = len(re.sub("[^0#]", "", mask).lstrip("#"))
    return "0" * (literal[0].count("0") if literal else 0), width
