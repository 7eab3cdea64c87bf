"""Reading a yes or a no."""

import polars as pl

from pipeline.values.filler import is_filler

_NO = (
    r"0+(\.0*)?|[nf]|no|false|off|unchecked|nein|falsch|non|faux|falso|n[aã]o|nee|nej|nei|nie|ne|ei"
    r"|hay[\u0131i]r|нет|ложь|否|いいえ|아니오|아니요"
)


def says_no(text: pl.Expr) -> pl.Expr:
    """Whether a cell is a no, a false or a zero."""
    return text.str.contains(rf"(?i)^\s*({_NO})\s*$")


def says_yes(text: pl.Expr) -> pl.Expr:
    """Whether a flag is set. Anything but a no or filler sets it, such as an `x` or a date."""
    return ~says_no(text) & ~is_filler(text)
