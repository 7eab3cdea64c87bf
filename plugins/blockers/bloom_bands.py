"""Blocking for encoded records, on short bands of their Bloom filters."""

import polars as pl

from pipeline.api import Rows, Table, Work

from ..encoders.filters import BITS, FILTER, check_filters, encoded_sample, filter_column
from .shared_terms import SharedTerms

BAND = 2  # in base64 characters, of six bits each


class BloomBands(SharedTerms):
    """Ranks encoded records by how many short stretches of their filters are equal."""

    name = "bloom-bands"

    @classmethod
    def sample(cls, table: Table) -> Table:
        return encoded_sample(table)

    def terms(self, work: Work) -> Rows:
        check_filters(work)

        def bands(part: Table) -> Table:
            bits = filter_column(part).str.extract(FILTER, 2)
            found = (
                part.select("record", text=f"{start} " + bits.str.slice(start, BAND))
                for start in range(0, BITS // 6, BAND)
            )
            return pl.concat(found).filter(~pl.col("text").str.ends_with(" AA"))  # no bit is set

        return work.records.select("cells").map(bands)
