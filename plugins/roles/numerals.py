"""The numbers within names: quantities such as 1.5 l, and the numerals of parts such as III."""

import functools

import polars as pl

from pipeline.api import Table, rewritten_where

from .labels import IS_FIRST, IS_LAST, TEXT, before, spellings

# For each unit, its base unit and the factor that converts to it.
UNITS = {
    "g": ("g", 1), "gr": ("g", 1), "gram": ("g", 1), "kg": ("g", 1000),
    "ml": ("ml", 1), "cl": ("ml", 10), "l": ("ml", 1000), "ltr": ("ml", 1000),
    "litre": ("ml", 1000), "liter": ("ml", 1000),
    "gb": ("gb", 1), "go": ("gb", 1), "tb": ("gb", 1000), "mg": ("mg", 1), "oz": ("oz", 1),
}  # fmt: skip
QUANTITY = rf"(?i:\b(\d+(?:[.,]\d+)?) ?({'|'.join(UNITS)})\b)"
IS_SIZE = TEXT.str.contains(rf"^\d+(\.\d+)?({'|'.join({unit: 0 for unit, _ in UNITS.values()})})$")
NUMBERED = "part pt vol volume teil band partie parte tome phase fund series season episode chapter"
NUMBER_WORDS = spellings("1 one, 2 two, 3 three, 4 four, 5 five, 6 six")


def in_base_units(cells: pl.Series) -> pl.Series:
    """Write the first quantity of each cell in its base unit: 1.5 l becomes 1500ml."""
    return rewritten_where(cells, QUANTITY, _in_base_units)


def with_numerals(tokens: Table, lone_letters: bool) -> Table:
    """Write part numbers such as III in digits, and add the column `is_part_number`.

    That is true where a token stands where a part number would. A lone I, V or X is usually a word
    or an initial, but with `lone_letters` it is a numeral at the end of a cell.
    """
    follows_part_word = before(TEXT.is_in(NUMBERED.split())).fill_null(False)
    is_roman = ~IS_FIRST & (
        follows_part_word | (TEXT.str.len_chars() > 1) | (IS_LAST & lone_letters)
    )
    numerals = pl.when(is_roman).then(TEXT.replace_strict(_roman_numerals(), default=None))
    words = pl.when(follows_part_word).then(TEXT.replace_strict(NUMBER_WORDS, default=None))
    is_part_number = numerals.is_not_null() | follows_part_word | (IS_LAST & ~IS_FIRST)
    return tokens.with_columns(
        text=pl.coalesce(numerals, words, TEXT), is_part_number=is_part_number
    )


def _in_base_units(cells: pl.Series) -> pl.Series:
    number, unit = cells.str.extract_groups(QUANTITY).struct.unnest()
    unit = unit.str.to_lowercase()
    base_unit, factor = (
        unit.replace_strict({name: to[at] for name, to in UNITS.items()}) for at in (0, 1)
    )
    amount = (number.str.replace(",", ".").cast(pl.Float64, strict=False) * factor).round(3)
    written = amount.cast(pl.String).str.strip_suffix(".0") + base_unit
    marked = cells.str.replace(QUANTITY, "\0").str.splitn("\0", 2).struct.unnest()
    return marked.select(pl.concat_str(pl.first(), written.fill_null(""), pl.last())).to_series()


@functools.cache
def _roman_numerals() -> dict[str, str]:
    from roman import toRoman

    return {toRoman(number).lower(): str(number) for number in range(1, 40)}
