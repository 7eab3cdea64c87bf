"""One spelling for each value, so that a rule sees a typo as a difference and a format as none."""

from typing import Any

import polars as pl

from pipeline.api import Convention, Role, Table, folded, is_filler, ungarbled, with_plain_dates

MIDNIGHT = r"(?i)([ t]0?0:00(:00(\.0+)?)?| 12:00(:00)? ?am) ?(z|utc|[+-]\d\d(:?\d\d)?)?\s*$"
NUMBER = r"^[-+]?[0-9]*\.?[0-9]+$"
EMAIL = r"^(?:mailto:|[^<@]*<)?([^\s<>@,;]+@[^\s<>@,;]+)>?[,;]?$"
EXTENSION = r"(?i)\s*(ext|x)\.?\s*\d+\s*$"
AMOUNTS = Convention("", "amount", decimal_comma=False)  # It reads 1.200,50 and 1,5 too.


def standard_spelling(cells: pl.Series, role: Role, habits: dict[str, Any]) -> pl.Series:
    """Return the cells without case, accents and punctuation, and null for blanks and filler."""
    text = pl.first()
    real = cells.to_frame().select(pl.when(~is_filler(text)).then(text).otherwise(pl.lit("")))
    spelled = ungarbled(real.to_series()).str.replace(MIDNIGHT, "")
    spelled = spelled.str.replace(r"^(\d+)\.0$", "${1}")  # as a column of floats is exported
    if role.compared_as in ("code", "date"):
        spelled = role.spell(spelled, habits)
    spelled = spelled.to_frame().select(folded(text).str.strip_chars()).to_series()
    if role.name == "phone":
        return _national_number(spelled).replace("", None)
    if habits.get("stand_in_days"):  # The role has left only the year of such a date.
        spelled = spelled.str.replace(r"^\d{4}$", "")
    dated = with_plain_dates(spelled, habits.get("day_first"))
    # A final sign is kept, since A+ is not A-, and C# is not C.
    sign = dated.str.extract(r"\w ?([-+#]+)$").fill_null("")
    bare = dated.str.replace_all(r"[^\p{L}\p{N}\p{M}]", "") + sign
    if role.name in ("sex", "generation"):
        bare = _standard_words(bare, role, habits)
    # In an email address or a number, punctuation makes another value.
    found = spelled.str.extract(EMAIL).fill_null(_plain_number(dated)).fill_null(bare)
    return found.replace("", None)


def _national_number(phones: pl.Series) -> pl.Series:
    """Return the digits, without an extension or a trunk prefix. The role drops a country code."""
    digits = phones.str.replace(EXTENSION, "").str.replace_all(r"\D", "")
    return digits.str.strip_chars_start("0").str.replace(r"^1(\d{10})$", "${1}")


def _standard_words(words: pl.Series, role: Role, habits: dict[str, Any]) -> pl.Series:
    """Write `male` as `m` and `junior` as `jr`. A sex that the role drops, such as `u`, is null."""
    known = role.label(Table({"text": words}).with_row_index("cell"), habits)
    others = words.clear(len(words)) if role.name == "sex" else words.clone()
    return others.scatter(known["cell"], known["text"])


def _plain_number(cells: pl.Series) -> pl.Series:
    """Return each amount as -1200.5, and null for any other cell."""
    plain = AMOUNTS.plain(cells)
    short = plain.str.replace(r"\.0+$|(\.[0-9]*[1-9])0+$", "${1}").str.strip_prefix("+")
    return short.str.replace(r"^(-?)\.", "${1}0.").set(~plain.str.contains(NUMBER), None)
