"""The names of the months in the major languages, from the Unicode CLDR data that Babel ships."""

from functools import cache

import polars as pl

from pipeline.values.cells import folded

LANGUAGES = "de de_AT fr es pt it nl sv da nb fi pl cs hu ro tr ru uk el id ar he hi"
_NAMES = "january february march april may june july august september october november december"
_ENGLISH = {"sept": 9} | {
    name: number for number, full in enumerate(_NAMES.split(), 1) for name in (full, full[:3])
}


def month_numbers(words: pl.Series) -> pl.Series:
    """Map each lower-case month name to its number, and any other word to null."""
    is_english = words.drop_nulls().is_in(list(_ENGLISH)).all()
    months = _ENGLISH if is_english else _all_languages()
    return words.replace_strict(months, default=None, return_dtype=pl.Int32)


@cache
def _all_languages() -> dict[str, int]:
    """Map names, with and without accents, to months. Ambiguous names are left out."""
    from babel import Locale

    listed = [
        (name.lower().rstrip("."), number)
        for language in LANGUAGES.split()
        for context in Locale.parse(language).months.values()
        for width in ("wide", "abbreviated")
        for number, name in context[width].items()
    ]
    names = pl.DataFrame(listed, ["name", "number"], orient="row")
    bare = folded(pl.col("name")).str.normalize("NFC")
    bare = bare.str.replace_many(["\N{LATIN SMALL LETTER DOTLESS I}", "ς"], ["i", "\u03c3"])
    names = pl.concat([names, names.with_columns(bare)]).unique()
    return dict(names.filter(pl.col("name").is_unique()).iter_rows()) | _ENGLISH
