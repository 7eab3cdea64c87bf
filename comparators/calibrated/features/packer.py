"""Packs a table's tokens for the compiled loops: all of them, or those of a few records."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from pipeline.api import Stored, Table, Work

from ..alignment.packing import pack
from ..alignment.token_layout import TOKEN
from ..levels.comparisons import Comparisons
from .neighbours import records_of
from .pair_loop import Measurements
from .records import PackedRecords
from .table_model import TableModel

NAME = "packed for the calibrated comparator"


@dataclass(frozen=True)
class Packer:
    """Packed records are larger than their tokens and quick to make, so no checkpoint has them."""

    tokens: Stored
    comparisons: Comparisons
    parts: int  # in how many the pairs are cut

    @classmethod
    def of(cls, work: Work) -> Self:
        return cls(work.tokens, Comparisons.of(work), work.parts)

    def all(self) -> PackedRecords:
        """Memory-map all the records. Each machine packs them once."""
        size, numbers = self.comparisons.size, self.comparisons.numbers
        tokens, letters = self.tokens.lists(
            NAME, lambda part: pack(part, size, numbers(part)), [TOKEN, np.uint8], size
        )
        return PackedRecords(tokens, letters)

    def for_pairs(self, pairs: Table) -> PackedRecords:
        """A few pairs in each part, such as those of added rows, are not worth packing all for."""
        size = self.comparisons.size
        if 4 * pairs.height * self.parts >= size or self.tokens.has_lists(NAME, size):
            return self.all()
        return self.some(records_of(pairs))

    def measure(self, pairs: Table, table_model: TableModel, **options: Any) -> Measurements:
        """Like `PackedRecords.measure`. A scorer leaves most pairs out before it gets so far."""
        return self.for_pairs(pairs).measure(pairs, table_model, **options)

    def some(self, records: pl.Series) -> PackedRecords:
        return self.of_tokens(self.tokens.find(records)).only(records)

    def of_tokens(self, tokens: Table) -> PackedRecords:
        return PackedRecords.of(tokens, self.comparisons.size, self.comparisons.numbers(tokens))
