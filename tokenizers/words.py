"""The two tokenizers of the original Data Washing Machine.

This folder has no `__init__.py`: with one, Python started in the project's root would import it
in place of Hugging Face's `tokenizers`.
"""

import polars as pl
from pydantic import Field

from pipeline.api import Settings, Table, Tokenizer

# Python's \w and \s. Polars means slightly different things by them.
WORD = r"\p{L}\p{N}_"
SPACE = r"\s\x1c-\x1f"


class WordSettings(Settings):
    drop_repeats: bool = True
    """Keep only a token's first occurrence in a record."""


class CompressSettings(WordSettings):
    delimiter: str = Field(default=",", min_length=1, max_length=1)
    """The character that separates words, besides white space."""


class WordTokenizer(Tokenizer):
    settings: WordSettings

    def words(self, text: pl.Expr) -> pl.Expr:
        raise NotImplementedError

    def tokenize(self, cells: Table) -> Table:
        tokens = cells.with_columns(self.words(pl.col("text").str.to_uppercase())).explode("text")
        if self.settings.drop_repeats:
            return tokens.filter(pl.struct("record", "text").is_first_distinct())
        return tokens


class Splitter(WordTokenizer):
    """Upper-cases, and splits at everything but letters and digits: O'Neil gives O and NEIL."""

    name = "splitter"

    def words(self, text: pl.Expr) -> pl.Expr:
        return text.str.extract_all(f"[{WORD}]+")


class Compress(WordTokenizer):
    """Upper-cases, splits at white space, and deletes punctuation: O'Neil gives ONEIL."""

    name = "compress"
    settings: CompressSettings

    def words(self, text: pl.Expr) -> pl.Expr:
        spaced = text.str.replace_all(self.settings.delimiter, " ", literal=True)
        return spaced.str.replace_all(f"[^{WORD}{SPACE}]+", "").str.extract_all(f"[{WORD}]+")
