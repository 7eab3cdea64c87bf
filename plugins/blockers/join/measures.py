"""The similarity measures of the join.

Each treats a cell as a sequence of items: characters, or distinct words in a fixed order. Two cells
can be similar only if few enough edits turn one sequence into the other.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.api import TOLERANCE, Array, Ragged


@dataclass(frozen=True)
class EditDistance:
    """Levenshtein distance, of at most `most`."""

    most: int
    bits_an_edit = 2  # in a bitmap: replacing a character may clear one bit and set another

    def items(self, texts: pl.Series) -> Ragged:
        codes = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
        return _ragged(texts.str.len_chars(), codes)

    def most_edits(self, long: int, short: Array) -> Array:
        """Return the edits allowed between sequences of these lengths, or -1 if too unequal."""
        return np.where(long - short <= self.most, min(self.most, long), -1)

    def pieces(self, length: int) -> int:
        """Return one more than the edits allowed, so that some piece is always left intact."""
        return min(self.most, length) + 1

    def scores(self, left: pl.Series, right: pl.Series) -> pl.Series:
        """Return each pair's distance, or null if it is too great."""
        from rapidfuzz import process
        from rapidfuzz.distance import Levenshtein

        distances = process.cpdist(
            left.to_list(), right.to_list(), scorer=Levenshtein.distance, score_cutoff=self.most
        )
        return pl.Series(distances, dtype=pl.Int64).replace(self.most + 1, None)


@dataclass(frozen=True)
class WordSets:
    """The Jaccard, cosine or Dice similarity of two sets of words, of at least `least`."""

    measure: str
    least: float
    bits_an_edit = 1

    def items(self, texts: pl.Series) -> Ragged:
        hashes = _words(texts).list.eval(pl.element().hash()).list.sort()
        return _ragged(hashes.list.len(), hashes.explode().drop_nulls().to_numpy())

    def most_edits(self, long: int, short: Array) -> Array:
        least = self.least - 2 * TOLERANCE
        shared = {
            "jaccard": least * (long + short) / (1 + least),
            "cosine": least * np.sqrt(long * short),
            "dice": least * (long + short) / 2,
        }[self.measure]
        shared = np.maximum(np.ceil(shared), 1).astype(int)
        return np.where(shared <= short, long + short - 2 * shared, -1)

    def pieces(self, length: int) -> int:
        """Return the number of pieces. None need be empty, since similar sets share a word."""
        return min(int(self.most_edits(length, np.arange(1, length + 1)).max()) + 1, length)

    def scores(self, left: pl.Series, right: pl.Series) -> pl.Series:
        one, other = _words(left), _words(right)
        left_size, right_size = (words.list.len().cast(pl.Float64) for words in (one, other))
        shared = one.list.set_intersection(other).list.len()
        similarity = {
            "jaccard": shared / (left_size + right_size - shared),
            "cosine": shared / (left_size * right_size).sqrt(),
            "dice": 2 * shared / (left_size + right_size),
        }[self.measure]
        return similarity.set((similarity < self.least - TOLERANCE) | (shared == 0), None)


Measure = EditDistance | WordSets


def _words(texts: pl.Series) -> pl.Series:
    return texts.str.to_lowercase().str.extract_all(r"\S+").list.unique()


def _ragged(lengths: pl.Series, items: Array) -> Ragged:
    return Ragged(
        np.append(0, np.cumsum(lengths.to_numpy(), dtype=np.int64)), items.astype(np.uint64)
    )
