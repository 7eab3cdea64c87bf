"""Parses numbers and amounts, such as 1,200.00, $100, 99,00 €, 9% and (20)."""

import polars as pl

_CODES = "USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RUB|INR|BRL|MXN|ZAR|KRW"
_UNIT = rf"[A-Z]{{0,2}}\p{{Sc}}|%|(?i:{_CODES}|euros?|kr\.?|fr\.?|zł|kč|ft)|円|元|원"
_SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "EURO": "€", "EUROS": "€", "GBP": "£", "JPY": "¥"}
_GAP = r"[\s'\u2019]"
# Indian amounts have groups of two digits before the last group.
_WITH_POINT = (
    rf"([1-9][0-9]{{0,2}}((,[0-9]{{2,3}})*,[0-9]{{3}}|({_GAP}[0-9]{{3}})+)|[0-9]+)(\.[0-9]*)?"
    r"|\.[0-9]+"
)
_WITH_COMMA = rf"([1-9][0-9]{{0,2}}((\.[0-9]{{3}})+|({_GAP}[0-9]{{3}})+)|[0-9]+)(,[0-9]+|,-)?"


def as_number(text: pl.Expr) -> pl.Expr:
    """Parse plain numbers, and give null for others. Use `Convention.plain` on amounts first."""
    number = text.str.strip_chars().cast(pl.Float64, strict=False)
    return pl.when(number.is_finite()).then(number + 0.0)


def amount_readings(cells: pl.Series) -> pl.DataFrame:
    """Parse each cell twice: with a decimal `point`, and with a decimal `comma`.

    An impossible reading is null. The numbers stay text, so that they lose no digits.
    """
    text = pl.first().str.strip_chars().str.replace("\N{MINUS SIGN}", "-")
    bare = text.str.replace(rf"^([-+(]?) ?(?:{_UNIT})\s*|\s*(?:{_UNIT})(\)?)$", "${1}${2}")
    bare = bare.str.replace(r"^\((.*)\)$|^(.*[0-9])-$", "-${1}${2}")
    bares = cells.to_frame().select(bare)

    def reading(pattern: str, ignored: str) -> pl.Expr:
        digits = pl.first().str.replace_all(ignored, "").str.replace(",", ".", literal=True)
        return pl.when(pl.first().str.contains(rf"^[-+]?({pattern})$")).then(digits)

    scientific = r"[0-9]+(\.[0-9]+)?[eE][-+]?[0-9]{1,2}"
    return bares.select(
        point=reading(f"{_WITH_POINT}|{scientific}", f",|{_GAP}"),
        comma=reading(_WITH_COMMA, rf"\.|,-|{_GAP}"),
    )


def has_decimal_comma(amounts: pl.Series) -> bool | None:
    """Whether a column writes one and a half as 1,5, or None if that is unclear."""
    point, comma = amount_readings(amounts)
    commas = int((point.is_null() & comma.is_not_null()).sum())
    points = int((comma.is_null() & point.is_not_null()).sum())
    if commas or points:
        return commas > points if 5 * min(commas, points) < max(commas, points) else None

    # What is left is whole numbers, and cells such as 1,200 or 1.200.
    unclear, has_whole = amounts.filter(point != comma), (point == comma).any()
    with_comma = unclear.str.contains(",", literal=True)
    if with_comma.any():
        is_thousands = has_whole or unclear.str.contains("[$£¥₹]").any()
        return False if with_comma.all() and is_thousands else None
    # Programs write a decimal point. But one that wrote 1.200 would not also write 950, or a €.
    is_padded = has_whole and unclear.str.ends_with("0").any()
    return None if is_padded or unclear.str.contains(_UNIT).any() else False


def units(amounts: pl.Series) -> list[str]:
    """Return the currencies that a column of amounts names, and % if it has percentages."""
    found = amounts.str.extract(_UNIT, 0).drop_nulls().str.to_uppercase().str.strip_chars(".")
    return sorted(set(found.replace(_SIGNS)))
