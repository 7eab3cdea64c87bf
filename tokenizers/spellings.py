"""Normalises text, so that different spellings of one value become equal."""

from collections.abc import Callable

import polars as pl

from pipeline.api import lower_case, rewritten_where, ungarbled, with_plain_dates

Rewrites = list[tuple[str, str]]

_UNIT = "[kmgt]b|[kmg]?hz|[kmc]m|[km]g|[mc]l|mp|oz|lbs?|mah"
_UNACCENTED = {
    **dict(zip("ßæœþøłđð", ["ss", "ae", "oe", "th", "o", "l", "d", "d"], strict=True)),
    "\N{LATIN SMALL LETTER DOTLESS I}": "i",
    "\N{GREEK SMALL LETTER FINAL SIGMA}": "\N{GREEK SMALL LETTER SIGMA}",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
}

MARKUP: Rewrites = [
    (r"&([a-z])(acute|grave|uml|circ|tilde|cedil|ring|slash);", "${1}"),
    (r"&(#39|apos|rsquo);", "'"),
    (r"&#?\w{1,8};|</?[a-z]{1,6} ?/?>", " "),
]
PHONES: Rewrites = [
    (r"(?:\+1[ .-]?|\b1[ .-])?\(?\b(\d{3})[ ./)-]{1,2}(\d{3})[ .-]{1,2}(\d{4})\b", " ${1}${2}${3}"),
]
_JOIN_AT_HYPHEN = (r"(\w)-(\d)|(\d)[-/](\w)", "${1}${2}${3}${4}")
# The join runs twice, since a match consumes the digit that the next one starts with.
NUMBERS: Rewrites = [
    (r"(\d),(\d{3})\b", "${1}${2}"),
    _JOIN_AT_HYPHEN,
    _JOIN_AT_HYPHEN,
]
# A measure is one token, so that 32 GB and 64 GB have nothing in common.
UNITS: Rewrites = [
    (r"(\d)\.0+(\D|$)", "${1}${2}"),
    (r"\b(\d+(?:\.\d+)?)([a-z]{1,3})\b", "${1} ${2}"),
    (rf"(\d) ({_UNIT})\b", "${1}${2}"),
]
# These are common enough to deserve a fast path.
_PLAIN_DATE_OR_PHONE = r"^(\d{4}-\d\d-\d\d|\d{3}-\d{3}-\d{4})$"
_MEASURE = rf"\d\.0|\b\d+[a-z]{{1,3}}\b|\d ({_UNIT})\b"
_DATE_IN_WORDS = r"[0-9][^0-9]{1,20}[0-9]{4}|[0-9] ?[年년]|^[0-9]{1,2} [^ ]+ [0-9]{2}$"
_MAY_CHANGE = rf"\d[-,./() ]+\d|\d[-/]|-\d|^\+\d|{_DATE_IN_WORDS}|{_MEASURE}"


def normalized(cells: pl.Series, day_first: bool | None = None) -> pl.Series:
    """Lower-case the cells, remove accents, and standardise dates, phones and measures."""
    cells = _in_lower_case(rewritten_where(cells, r"[&<'[^\x00-\x7f]]", _plain))
    cells = rewritten_where(cells, _PLAIN_DATE_OR_PHONE, _without_hyphens)
    return rewritten_where(
        cells, _MAY_CHANGE, lambda some: _numeric(with_plain_dates(some, day_first))
    )


def in_latin_letters(cells: pl.Series) -> pl.Series:
    """Transliterate, so that Черемцев is Cheremtsev."""
    from anyascii import anyascii

    def transliterated(some: pl.Series) -> pl.Series:
        letters = set(some.str.extract_all(r"[^\x00-\x7f]").explode().drop_nulls().unique())
        return some.str.replace_many({letter: anyascii(letter) for letter in letters})

    return rewritten_where(cells, r"[\p{L}--\p{Latin}]", transliterated)


def _in_lower_case(cells: pl.Series) -> pl.Series:
    return lower_case(cells).str.strip_chars()


def _plain(cells: pl.Series) -> pl.Series:
    cells = rewritten_where(_in_lower_case(ungarbled(cells)), r"[^\x00-\x7f]", _folded)
    return rewritten_where(cells, "[&<]", _rewriter(MARKUP)).str.replace_all("'", "", literal=True)


def _without_hyphens(cells: pl.Series) -> pl.Series:
    return cells.str.replace_all("-", "", literal=True)


def _folded(cells: pl.Series) -> pl.Series:
    # Only these marks are accents. In Indic scripts and Japanese, others make another letter.
    bare = cells.str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f\u064b-\u0652\p{Cf}]", "")
    return bare.str.normalize("NFC").str.to_lowercase().str.replace_many(_UNACCENTED)


def _numeric(cells: pl.Series) -> pl.Series:
    cells = rewritten_where(cells, r"^-?\d{1,3}\.\d{3,}$", _coordinate)
    cells = rewritten_where(cells, r"^\+?[(\d]\d*([ ()/-]+\d+)+$|^\+\d+$", _lone_number)
    cells = rewritten_where(cells, r"\d{3}\D{1,2}\d{3}\D{1,2}\d{4}", _rewriter(PHONES))
    cells = rewritten_where(cells, r"\d[,/-]|-\d", _rewriter(NUMBERS))
    return rewritten_where(cells, _MEASURE, _rewriter(UNITS))


def _coordinate(cells: pl.Series) -> pl.Series:
    """Round to about a kilometre, since two sources seldom agree more closely on a location."""
    return cells.cast(pl.Float64, strict=False).round(2).cast(pl.String).fill_null("") + "°"


def _lone_number(cells: pl.Series) -> pl.Series:
    """Join groups of digits into one number, keeping the last ten of an international one."""
    digits = cells.str.replace_all(r"\(0\)|\D", "")
    abroad = cells.str.starts_with("+") | digits.str.contains(r"^1\d{10}$")
    return digits.str.tail(10).zip_with(abroad, digits)


def _rewriter(rewrites: Rewrites) -> Callable[[pl.Series], pl.Series]:
    def rewrite(cells: pl.Series) -> pl.Series:
        text = pl.first()
        for pattern, replacement in rewrites:
            text = text.str.replace_all(pattern, replacement)
        return cells.to_frame().select(text).to_series()

    return rewrite
