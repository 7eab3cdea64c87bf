"""Blocking on tokens whose term frequency is at least 2 and at most `beta`."""

from collections.abc import Iterable
from itertools import combinations

import polars as pl
from pydantic import Field

from pipeline.api import Blocker, Settings, Table, Token, is_number


class FrequencySettings(Settings):
    beta: int = Field(default=125, ge=2)
    """A token that occurs more often than this does not block."""

    by_pairs: bool = True
    """Records must share two blocking tokens, and not just one."""

    min_length: int = Field(default=3, ge=0)
    """Shorter tokens do not block."""

    drop_numbers: bool = False
    """Tokens that are all digits do not block."""


class FrequencyBlocker(Blocker):
    """Compares records that share one or two tokens whose frequency is from 2 to beta."""

    name = "frequency"
    settings: FrequencySettings

    def keys(self, tokens: list[Token]) -> Iterable[str]:
        blocking = sorted(
            token
            for token in tokens
            if 2 <= token.frequency <= self.settings.beta
            and len(token) >= self.settings.min_length
            and not (self.settings.drop_numbers and token.isdigit())
        )
        return map(repr, combinations(blocking, 2 if self.settings.by_pairs else 1))

    def blocks(self, tokens: Table) -> Table:
        blocking = tokens.filter(
            pl.col("frequency").is_between(2, self.settings.beta),
            pl.col("text").str.len_chars() >= self.settings.min_length,
        )
        if self.settings.drop_numbers:
            blocking = blocking.filter(~is_number(pl.col("text")))
        singles = blocking.select("record", token=pl.col("text").hash())
        if not self.settings.by_pairs:
            return singles
        # Tokens are paired by row and not by value, so a repeated token makes a key with itself.
        numbered = singles.sort("record", "token").with_row_index()
        return (
            numbered.join(numbered, on="record", suffix="2")
            .filter(pl.col("index") < pl.col("index2"))
            .select("record", "token", "token2")
        )
