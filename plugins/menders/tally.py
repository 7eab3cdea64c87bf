"""Counts each word's frequency in its column. The same rows list the words that are real."""

from functools import partial

import numpy as np
import polars as pl

from pipeline.api import (
    Array,
    Rows,
    Stored,
    Table,
    Work,
    cells_of,
    frequencies,
    lower_case,
    summed_frequencies,
    ungarbled,
)

from .dictionary import real_words
from .words import words

KEYS = 2**63
DICTIONARY = 2**32  # in place of a column's number


def word_counts(work: Work, columns: list[str], languages: tuple[str, ...]) -> Rows:
    """Count the words of these columns. Those of the languages are listed with them."""

    def listed(language: Table) -> Table:
        return frequencies("key", _key(real_words(language.item()), DICTIONARY))

    real = work.load(Table([name]) for name in languages).map(listed)
    counts = work.records.select("cells").map(partial(_count, columns))
    return work.group(summed_frequencies, *(one.by_range("key", KEYS) for one in (real, counts)))


def with_words_of(records: Stored, columns: list[str], counts: Stored) -> Rows:
    """Add more records to the `word_counts`."""
    more = records.select("cells").map(partial(_count, columns))
    return counts.joined(summed_frequencies, more, "key")


def _count(columns: list[str], records: Table) -> Table:
    keys = [
        _key(lower_case(words(ungarbled(cells))["word"]), number)
        for number, (name, cells) in enumerate(cells_of(records).items())
        if name in columns
    ]
    return frequencies("key", np.concatenate([np.zeros(0, np.uint64), *keys]))


def counted(counts: Stored, *asked: tuple[pl.Series, pl.Series]) -> list[pl.Series]:
    """Return the frequencies for each pair of a series of words and a series of their columns.

    All the series must be equally long.
    """
    keys = [_key(word, column.to_physical().fill_null(0).to_numpy()) for word, column in asked]
    found = counts.get("frequency", pl.Series(np.concatenate(keys))).fill_null(1)
    length = len(keys[0])
    return [found.slice(number * length, length) for number in range(len(keys))]


def are_real(counts: Stored, words: pl.Series) -> pl.Series:
    return counts.has(pl.Series(_key(words, DICTIONARY)))


def _key(words: pl.Series, column: Array | int) -> Array:
    keys: Array = (words.hash().to_numpy() ^ np.asarray(column, np.uint64)) & (KEYS - 1)
    return keys
