"""Term-frequency indexing: each record is compared with those that share most terms with it."""

import numpy as np
import polars as pl
from pydantic import Field

from pipeline.api import Blocker, Rows, Settings, Table, Work, scrambled

POSTINGS_AT_ONCE = 2_000_000
ONE_TERM = 2**20  # the weight of a shared term; its rarity adds a little, only to break ties


class SharedTermsSettings(Settings):
    top: int = Field(default=100, ge=1)
    """How many records each is compared with. Of two clean sources, only the smaller one asks."""

    most_frequent: int = Field(default=1_000, ge=2)
    """A term that more records have does not count, which bounds the work for a record."""


class SharedTerms(Blocker):
    """Ranks the records that share the most terms with each, and keeps the top ones."""

    name = "shared-terms"
    settings: SharedTermsSettings

    def terms(self, work: Work) -> Rows:
        """Return the terms to index, as rows of `record` and `text`."""
        return work.tokens.select("text")

    def candidates(self, work: Work) -> Rows:
        top, most = self.settings.top, self.settings.most_frequent
        sizes = list(work.sources().values()) if work.clean_sources else []
        ends = pl.lit(pl.Series(np.cumsum(sizes), dtype=pl.UInt32))

        def source(column: str) -> pl.Expr:
            return ends.search_sorted(pl.col(column), side="right") if sizes else pl.col(column)

        is_query = source("record") == int(np.argmin(sizes)) if len(sizes) == 2 else pl.lit(True)

        def hashed(part: Table) -> Table:
            return part.select("record", term=pl.col("text").hash() // 2).unique()

        def postings(part: Table) -> Table:
            counted = part.with_columns(holders=pl.len().over("term"))
            return counted.filter(pl.col("holders").is_between(2, most))

        def rank(queries: Table) -> Table:
            matches = index.select("record").find(queries["term"]).rename({"record": "right"})
            weight = ONE_TERM + (64 * (most / pl.col("holders")).log()).cast(pl.Int64)
            pairs = queries.select("term", left="record", weight=weight).join(matches, on="term")
            pairs = pairs.filter(source("left") != source("right"))
            summed = pairs.group_by("left", "right").agg(pl.sum("weight"))
            best = pl.col("right").top_k_by(["weight", scrambled(pl.col("right"))], top)
            return summed.group_by("left").agg(best).explode("right")

        def search(part: Table) -> Table:
            part = part.sort("record")
            batch = (
                (pl.col("holders").cast(pl.Int64).cum_sum() // POSTINGS_AT_ONCE)
                .min()
                .over("record")
            )
            batches = part.with_columns(batch=batch).partition_by("batch")
            return pl.concat(map(rank, batches or [part]))

        side = self.terms(work).map(hashed).by_range("term", 2**63)
        index = work.save(work.group(postings, side), key="term")
        return work.group(
            search, index.map(lambda part: part.filter(is_query)).by_range("record", work.size)
        )
