"""Tests on tokens that several kinds of plugin need."""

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
