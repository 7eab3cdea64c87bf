"""Counts each word's frequency in its column. The same rows list the words that are real."""

import numpy as np
import polars as pl

from pipeline.api import (
    Array,
    Rows,
    Stored,
    Table,
    Work,
    cells_of,
    distinct,
    lower_case,
    runs,
    ungarbled,
)

from .dictionary import real_words
from .words import words

KEYS = 2**63
DICTIONARY = 2**32  # in place of a column's number


def word_counts(work: Work, columns: list[str], languages: tuple[str, ...]) -> Rows:
    """Count the words that occur more than once in a column, and those of these languages."""

    def count(part: Table) -> Table:
        keys = [
            _key(lower_case(words(ungarbled(cells))["word"]), number)
            for number, (name, cells) in enumerate(cells_of(part).items())
            if name in columns
        ]
        ordered = np.sort(np.concatenate([np.zeros(0, np.uint64), *keys]))
        starts = runs(ordered)
        return Table({"key": ordered[starts[:-1]], "len": np.diff(starts).astype(np.uint32)})

    def listed(language: Table) -> Table:
        return Table({"key": np.sort(_key(real_words(language.item()), DICTIONARY))})

    def total(real: Table, counts: Table) -> Table:
        firsts, which = distinct(counts["key"].to_numpy())
        sums = np.bincount(which, counts["len"].to_numpy()).astype(np.uint32)
        totals = Table({"key": counts["key"].to_numpy()[firsts], "len": sums}).filter(sums > 1)
        return pl.concat([totals, real.unique()], how="diagonal")

    real = work.load(Table([name]) for name in languages).map(listed)
    sides = (one.by_range("key", KEYS) for one in (real, work.records.select("cells").map(count)))
    return work.group(total, *sides)


def counted(counts: Stored, *asked: tuple[pl.Series, pl.Series]) -> list[pl.Series]:
    """Return the frequencies for each pair of a series of words and a series of their columns.

    All the series must be equally long.
    """
    keys = [_key(word, column.to_physical().fill_null(0).to_numpy()) for word, column in asked]
    frequencies = counts.get("len", pl.Series(np.concatenate(keys))).fill_null(1)
    length = len(keys[0])
    return [frequencies.slice(number * length, length) for number in range(len(keys))]


def are_real(counts: Stored, words: pl.Series) -> pl.Series:
    return counts.has(pl.Series(_key(words, DICTIONARY)))


def _key(words: pl.Series, column: Array | int) -> Array:
    keys: Array = (words.hash().to_numpy() ^ np.asarray(column, np.uint64)) & (KEYS - 1)
    return keys
