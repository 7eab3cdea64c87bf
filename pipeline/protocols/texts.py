"""Tests on tokens that several kinds of plugin need."""

import enum

import polars as pl

# Decimal digits, and the raised, lowered and circled ones that Python also counts.
_DIGIT = (
    r"\p{Nd}\u00b2\u00b3\u00b9\u1369-\u1371\u19da\u2070\u2074-\u2079\u2080-\u2089\u2460-\u2468"
    r"\u2474-\u247c\u2488-\u2490\u24ea\u24f5-\u24fd\u24ff\u2776-\u277e\u2780-\u2788\u278a-\u2792"
    r"\U00010a40-\U00010a43\U00010e60-\U00010e68\U00011052-\U0001105a\U0001f100-\U0001f10a"
)


def is_number(text: pl.Expr) -> pl.Expr:
    """`str.isdigit` for a whole column."""
    return text.str.contains(f"^[{_DIGIT}]+$")


class Shape(enum.IntEnum):
    WORD = 0
    SHORT_NUMBER = 1
    LONG_NUMBER = 2
    CODE = 3  # letters and digits
    DATE = 4  # as 19710309
    AMOUNT = 5  # as 29.99
    COORDINATE = 6  # as 51.45°


def shape_of(text: pl.Expr) -> pl.Expr:
    """The `Shape` of each token."""
    patterns = {
        Shape.WORD: r"^\D+$",
        Shape.SHORT_NUMBER: r"^\d{1,4}$",
        Shape.DATE: r"^(1[5-9]|20)\d\d[01]\d[0-3]\d$",
        Shape.LONG_NUMBER: r"^\d+$",
        Shape.AMOUNT: r"^[0-9]+\.[0-9]+$",
        Shape.COORDINATE: r"^-?[0-9.]+°$",
    }
    cases = (pl.when(text.str.contains(patterns[shape])).then(int(shape)) for shape in patterns)
    return pl.coalesce(*cases, int(Shape.CODE)).cast(pl.UInt8)
