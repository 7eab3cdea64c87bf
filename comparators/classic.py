"""The four comparators of the original Data Washing Machine.

Each is defined by a plain Python `score`, and has a `compiled_scores` that gives exactly the same
results faster. The compiled loops are imported on first use, since Numba is slow to load.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import OSA

from pipeline.api import Array, Comparator, Match, Pairs, Token, token_lists

from .packing import pack
from .stop_words import StopWords

FEW_PAIRS = 300  # plain Python scores these in less time than Numba takes to load


class CompiledComparator(Comparator):
    """A comparator that scores small batches in Python and large ones in compiled loops."""

    def scores(self, pairs: Pairs) -> Sequence[float] | Array:
        few = pairs.table.height < FEW_PAIRS
        return super().scores(pairs) if few else self.compiled_scores(pairs)

    def compiled_scores(self, pairs: Pairs) -> Array:
        raise NotImplementedError


def similarity(one: str, other: str) -> float:
    return 1 - OSA.distance(one, other) / max(len(one), len(other))


class MatrixSettings(StopWords):
    exact_numbers: bool = False
    """Two tokens that are all digits are either equal or worth nothing."""

    exact_initials: bool = False
    """A token of one character is either equal to another or worth nothing."""


class Matrix(CompiledComparator):
    """Pairs off the most similar tokens, and takes their mean (ScoringMatrixStd)."""

    name = "matrix"
    settings: MatrixSettings
    weighted = False

    def score(self, left: list[Token], right: list[Token]) -> float:
        rows, columns = self.settings.kept(left), self.settings.kept(right)
        total = 0.0
        for _, _, value in self.picks(rows, columns):
            total += value
        return total / max(1, min(len(rows), len(columns)))

    def picks(self, rows: list[str], columns: list[str]) -> Iterator[tuple[int, int, float]]:
        """Yield the row, column and similarity of the best remaining pair of tokens, greedily."""
        cells = {
            (row, column): self.cell(one, other)
            for row, one in enumerate(rows)
            for column, other in enumerate(columns)
        }
        while cells:
            row, column = max(cells, key=lambda at: cells[at])  # ties go to the first
            yield row, column, cells[row, column]
            cells = {at: value for at, value in cells.items() if at[0] != row and at[1] != column}

    def align(self, pair: Pairs) -> list[Match]:
        lists = [token_lists(pair.tokens)[record] for record in pair.table.row(0)]
        rows, columns = (self.settings.kept(tokens) for tokens in lists)
        left, right = ({str(token): token for token in tokens} for tokens in lists)
        picks = sorted(self.picks(rows, columns))
        return [Match(left[rows[i]], right[columns[j]], 1, value) for i, j, value in picks]

    def cell(self, one: str, other: str) -> float:
        numbers = self.settings.exact_numbers and one.isdigit() and other.isdigit()
        initial = self.settings.exact_initials and 1 in (len(one), len(other))
        return float(one == other) if numbers or initial else similarity(one, other)

    def compiled_scores(self, pairs: Pairs) -> Array:
        from .kernels import matrix_scores

        rules = self.settings.exact_numbers, self.settings.exact_initials
        return matrix_scores(*pack(pairs, self.settings), *rules, self.weighted)


class WeightedMatrix(Matrix):
    """Like matrix, but the shorter record's early tokens weigh most (ScoringMatrixKris)."""

    name = "weighted-matrix"
    weighted = True

    def score(self, left: list[Token], right: list[Token]) -> float:
        rows, columns = sorted((self.settings.kept(left), self.settings.kept(right)), key=len)
        count = len(rows)
        total = 0.0
        for row, _, value in self.picks(rows, columns):
            total += value * (count - row) / (count * (count + 1) / 2)
        return total


class Cosine(CompiledComparator):
    """The share of tokens that two records have in common, with no credit for near misses."""

    name = "cosine"
    settings: StopWords

    def score(self, left: list[Token], right: list[Token]) -> float:
        one, other = self.settings.kept(left), self.settings.kept(right)
        if not one or not other:
            return float(one == other)
        return (Counter(one) & Counter(other)).total() / math.sqrt(len(one) * len(other))

    def compiled_scores(self, pairs: Pairs) -> Array:
        from .kernels import cosine_scores

        lists, _ = pack(pairs, self.settings)
        return cosine_scores(lists)


class MongeElkan(CompiledComparator):
    """The mean, over the lesser record's tokens, of the similarity to the other's nearest one."""

    name = "monge-elkan"
    settings: StopWords

    def score(self, left: list[Token], right: list[Token]) -> float:
        one, other = self.settings.kept(left), self.settings.kept(right)
        if not one or not other:
            return float(one == other)
        total = 0.0
        for token in one:
            total += max(similarity(token, candidate) for candidate in other)
        return total / len(one)

    def compiled_scores(self, pairs: Pairs) -> Array:
        from .kernels import monge_elkan_scores

        return monge_elkan_scores(*pack(pairs, self.settings))
