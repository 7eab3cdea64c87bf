"""Recognises real words and names, which are never typos, by pyspellchecker's word lists."""

import functools
import threading

import polars as pl

from pipeline.api import Array, Work, cells_of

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
_LOADING = threading.Lock()  # so that parts which run at once do not each load the lists


def languages(work: Work) -> tuple[str, ...]:
    """Return English, and each other language that a sample of the records shows signs of."""
    chosen = pl.col("record").is_in(work.sample(SAMPLE).implode())
    sample = work.collect(work.records.select("cells").map(lambda part: part.filter(chosen)))
    cells = pl.concat(cells_of(sample).values()).str.to_lowercase()
    least = MIN_SHARE * sample.height
    return "en", *(
        name
        for name, pattern in LANGUAGE_PATTERNS.items()
        if cells.str.contains(pattern).sum() > least
    )


def is_real(words: pl.Series, languages: tuple[str, ...]) -> pl.Series:
    """Return whether each lower-case word is known in one of the languages."""
    with _LOADING:
        known = _known(languages)
    hashes = words.hash().to_numpy()
    return pl.Series(known.take(known.searchsorted(hashes), mode="clip") == hashes)


@functools.lru_cache(maxsize=1)
def _known(languages: tuple[str, ...]) -> Array:
    """Return the words' hashes, in order."""
    from spellchecker import SpellChecker

    words = pl.concat(pl.Series(list(SpellChecker(language=name))) for name in languages)
    return words.hash().sort().to_numpy()
