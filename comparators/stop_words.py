"""Which tokens the classic comparators leave out."""

import polars as pl
from pydantic import Field

from pipeline.api import Settings, Table, Token, is_number


class StopWords(Settings):
    sigma: int = Field(default=850, ge=2)
    """A token that occurs this often or more is a stop word, and is not compared."""

    min_length: int = Field(default=3, ge=0)
    """Shorter tokens are not compared."""

    drop_numbers: bool = False
    """Do not compare tokens that are all digits."""

    drop_repeats: bool = True
    """Compare only a token's first occurrence in a record."""

    def kept(self, tokens: list[Token]) -> list[str]:
        kept = [
            str(token)
            for token in tokens
            if token.frequency < self.sigma
            and len(token) >= self.min_length
            and not (self.drop_numbers and token.isdigit())
        ]
        return list(dict.fromkeys(kept)) if self.drop_repeats else kept

    def kept_rows(self, tokens: Table) -> Table:
        """Apply the same filter as `kept` to a table of tokens."""
        text = pl.col("text")
        kept = tokens.filter(
            pl.col("frequency") < self.sigma, text.str.len_chars() >= self.min_length
        )
        if self.drop_numbers:
            kept = kept.filter(~is_number(text))
        if self.drop_repeats:
            kept = kept.filter(pl.struct("record", "text").is_first_distinct())
        return kept
