"""Finds records by name, or by any of their words, with typos."""

import bisect
import math
import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from pipeline.api import Array, Table
from pipeline.records.names import as_given, record_name
from pipeline.serve.result import OpenResult

# These scripts have no spaces, so each of their characters counts as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
WORD = rf"[{UNSPACED}]|[\p{{L}}\p{{N}}--[{UNSPACED}]]+"
SPACED_NUMBER = r"^[\s+(]*\d+([\s()./-]+\d+)+\s*$"  # such as a phone, which is also sought whole
MOST_WORDS, LONGEST_CELL = 12, 1_000
SHORTEST_WITH_TYPOS = {2: 8, 1: 4}  # the length that a word needs for so many
SHORTEST_PREFIX = 3
CREDIT_OF_A_TYPO, CREDIT_OF_A_PREFIX = 0.75, 0.6
LEAST_SHARE = 0.6  # of the best record's score


class Index:
    """An inverted index. It is kept in memory only, so that no erased word lingers on a disk."""

    def __init__(self, result: OpenResult) -> None:
        self.result, work = result, result.work
        names, postings = [], []
        for part in work.records.tables():
            names.append(part.select("id", name=record_name(work.has_several_sources)))
            words = (_words(part["record"], one) for one in as_given(part, result.header).values())
            postings.append(pl.concat(words).group_by("word").agg("record"))
        self._names = pl.concat(names).select(pl.all().str.strip_chars().str.to_lowercase())

        lists = pl.concat(postings).sort("word")
        self._records = lists["record"].explode().drop_nulls().to_numpy()
        lengths = lists.group_by("word", maintain_order=True).agg(pl.col("record").list.len().sum())
        self._starts = np.append(0, lengths["record"].to_numpy().cumsum()).astype(np.int64)
        self._vocabulary: list[str] = lengths["word"].to_list()
        self._by_shape: dict[tuple[int, bool], list[str]] = {}
        for word in self._vocabulary:
            self._by_shape.setdefault((len(word), word.isdigit()), []).append(word)

    def named(self, text: str) -> list[int]:
        """Return the records with this id or name, or else those of the entity with this id."""
        text = text.strip().lower()
        is_named = (self._names["id"] == text) | (self._names["name"] == text)
        entity = re.fullmatch(r"e([0-9]{1,15})", text)
        found = is_named.arg_true().to_list()
        if entity:
            found += self.result.members(int(entity[1])) or self.result.successors(int(entity[1]))
        return found

    def search(self, text: str, most: int) -> list[int]:
        """Return the best record of each of at most `most` entities, the best first."""
        found: dict[int, int] = {}
        # A text that is an id may be a word too, as a number often is.
        for record in [*self.named(text), *self._ranked(text, 50 * most)]:
            found.setdefault(int(self.result.entity_of[record]), record)
        return list(found.values())[:most]

    def _ranked(self, text: str, most: int) -> list[int]:
        """Each word of the text adds its best match in a record, and a rare word adds more."""
        size = self.result.work.size
        scores = np.zeros(size, np.float32)
        words = _words(pl.Series([0]), pl.Series([text]))["word"].unique(maintain_order=True)
        for word in words.head(MOST_WORDS):
            credits = np.zeros(size, np.float32)
            for credit, records in sorted(self._matches(word), key=lambda match: match[0]):
                credits[records] = credit
            if holders := np.count_nonzero(credits):
                scores += credits * (1 + math.log(size / holders) / math.log(size + 1))
        found = np.flatnonzero(scores > LEAST_SHARE * scores.max(initial=0))
        return list(found[np.argsort(-scores[found], kind="stable")[:most]].tolist())

    def _matches(self, word: str) -> Iterator[tuple[float, Array]]:
        """Yield the records that have the word or one like it, with the credit that they get."""
        if len(word) >= SHORTEST_PREFIX:
            yield CREDIT_OF_A_PREFIX, self._between(word, word + "\U0010ffff")
        typos = next((n for n, length in SHORTEST_WITH_TYPOS.items() if len(word) >= length), 0)
        typos = min(typos, 1) if word.isdigit() else typos  # numbers lie too close together
        for length in range(len(word) - typos, len(word) + typos + 1):
            choices = self._by_shape.get((length, word.isdigit()), [])
            near = process.extract(
                word, choices, scorer=OSA.distance, score_cutoff=typos, limit=None
            )
            for other, distance, _ in near:
                yield CREDIT_OF_A_TYPO**distance, self._between(other, other + "\0")

    def _between(self, first: str, end: str) -> Array:
        """Return the records of all words from `first` up to `end`."""
        start, stop = (self._starts[bisect.bisect_left(self._vocabulary, w)] for w in (first, end))
        return self._records[start:stop]


def _words(records: pl.Series, cells: pl.Series) -> Table:
    """Return each `word` of the cells with its `record`, without case and accents."""
    table, cell = Table({"record": records, "cell": cells}), pl.col("cell")
    plain = cell.str.head(LONGEST_CELL).str.normalize("NFKD").str.replace_all(r"\p{M}", "")
    words = table.select("record", word=plain.str.to_lowercase().str.extract_all(WORD))
    numbers = table.filter(cell.str.contains(SPACED_NUMBER))
    numbers = numbers.select("record", word=cell.str.replace_all(r"\D", ""))
    return pl.concat([words.explode("word").drop_nulls(), numbers])
