"""What the join knows of a measure.

Either sees a cell as a sequence: of characters, or of distinct words in a fixed order. Two cells
can only be similar if few enough edits turn the one sequence into the other.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.api import TOLERANCE, Array, Ragged


@dataclass(frozen=True)
class Edit:
    most: int
    bits_an_edit = 2  # of a filter unit: replacing a character may clear one and set another

    def items(self, texts: pl.Series) -> Ragged:
        codes = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
        return _ragged(texts.str.len_chars(), codes)

    def most_edits(self, long: int, short: Array) -> Array:
        """Between sequences of these lengths. Under 0 where they cannot be similar."""
        return np.where(long - short <= self.most, min(self.most, long), -1)

    def pieces(self, length: int) -> int:
        """One more than the edits, so that one piece is left whole. Some may be empty."""
        return min(self.most, length) + 1

    def scores(self, left: pl.Series, right: pl.Series) -> pl.Series:
        """Null for a pair that is not similar."""
        from rapidfuzz import process
        from rapidfuzz.distance import Levenshtein

        found = process.cpdist(
            left.to_list(), right.to_list(), scorer=Levenshtein.distance, score_cutoff=self.most
        )
        return pl.Series(found, dtype=pl.Int64).replace(self.most + 1, None)


@dataclass(frozen=True)
class WordSets:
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
        """No piece need be empty, since two similar sets have at least a word in common."""
        return min(int(self.most_edits(length, np.arange(1, length + 1)).max()) + 1, length)

    def scores(self, left: pl.Series, right: pl.Series) -> pl.Series:
        one, other = _words(left), _words(right)
        mine, theirs = (words.list.len().cast(pl.Float64) for words in (one, other))
        shared = one.list.set_intersection(other).list.len()
        found = {
            "jaccard": shared / (mine + theirs - shared),
            "cosine": shared / (mine * theirs).sqrt(),
            "dice": 2 * shared / (mine + theirs),
        }[self.measure]
        return found.set((found < self.least - TOLERANCE) | (shared == 0), None)


Measure = Edit | WordSets


def _words(texts: pl.Series) -> pl.Series:
    return texts.str.to_lowercase().str.extract_all(r"\S+").list.unique()


def _ragged(lengths: pl.Series, items: Array) -> Ragged:
    return Ragged(
        np.append(0, np.cumsum(lengths.to_numpy(), dtype=np.int64)), items.astype(np.uint64)
    )
