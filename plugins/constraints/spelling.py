"""One spelling for each value, so that a rule sees a typo as a difference and a format as none."""

from typing import Any

import polars as pl

from pipeline.api import Role, folded, is_filler, ungarbled, with_plain_dates

MIDNIGHT = r"[ t]0?0:00(:00(\.0+)?)?z?$"
NUMBER = r"^[-+]?\p{Sc}?[0-9]+(,[0-9]{3})*([.,][0-9]{1,2})?$"
EXTENSION = r"(?i)\s*(ext|x)\.?\s*\d+\s*$"


def standard_spelling(cells: pl.Series, role: Role, habits: dict[str, Any]) -> pl.Series:
    """Return the cells without case, accents and punctuation, and null for blanks and filler."""
    text = pl.first()
    real = cells.to_frame().select(pl.when(~is_filler(text)).then(text).otherwise(pl.lit("")))
    spelled = ungarbled(real.to_series())
    if habits and role.compared_as in ("code", "date"):
        spelled = role.spell(spelled, habits)
    spelled = spelled.to_frame().select(folded(text).str.strip_chars()).to_series()
    if role.name == "phone":
        spelled = _national_number(spelled)
    elif role.name != "email":  # in which a dot makes another address
        spelled = with_plain_dates(spelled.str.replace(MIDNIGHT, ""), habits.get("day_first"))
        bare = spelled.str.replace_all(r"[^\p{L}\p{N}\p{M}]", "")
        spelled = _plain_number(spelled).zip_with(spelled.str.contains(NUMBER), bare)
    return spelled.replace("", None)


def _national_number(phones: pl.Series) -> pl.Series:
    """Return the digits, without an extension or a trunk prefix. The role drops a country code."""
    digits = phones.str.replace(EXTENSION, "").str.replace_all(r"\D", "")
    return digits.str.strip_chars_start("0").str.replace(r"^1(\d{10})$", "${1}")


def _plain_number(numbers: pl.Series) -> pl.Series:
    """Keep the sign and the decimal mark, which other punctuation would be removed with."""
    pointed = numbers.str.replace(r",([0-9]{1,2})$", ".${1}").str.replace_all(r"[^-0-9.]", "")
    return pointed.str.replace(r"\.0+$|(\.[1-9])0$", "${1}")
