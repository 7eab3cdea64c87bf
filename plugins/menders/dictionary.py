"""Recognises real words and names, which are never typos, by pyspellchecker's word lists."""

import functools

import polars as pl

from pipeline.api import Work, cells_of

SAMPLE, MIN_SHARE = 2_000, 0.01
# A list takes up to half a second to load, so only those of the table's languages are used.
LANGUAGE_PATTERNS = {
    "de": r"[äöüß]|(strasse|str\.)|\b(und|für|mit|gmbh)\b",
    "es": r"ñ|ción\b|\b(calle|avenida|con|para|los)\b",
    "fr": r"[èêœ]|\b(rue|les|pour|avec|sarl)\b",
    "it": r"zione\b|\b(della|degli|piazza|srl)\b|^via ",
    "nl": r"straat\b|\b(het|voor|een)\b",
    "pt": r"[ãõ]|\b(rua|ltda)\b",
    "ru": r"\p{Cyrillic}",
}


def languages(work: Work) -> tuple[str, ...]:
    """Return English, and each other language that a sample of the records shows signs of."""
    sample = work.find(work.records.select("cells"), work.sample(SAMPLE))
    cells = pl.concat(cells_of(sample).values()).str.to_lowercase()
    least = MIN_SHARE * sample.height
    return "en", *(
        name
        for name, pattern in LANGUAGE_PATTERNS.items()
        if cells.str.contains(pattern).sum() > least
    )


@functools.lru_cache(maxsize=4)
def real_words(language: str) -> pl.Series:
    """Return the words of a language, in lower case."""
    from spellchecker import SpellChecker

    return pl.Series(list(SpellChecker(language=language)))
