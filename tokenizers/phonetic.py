"""Words as they sound, so that Smyth is Smith and Thereza is Teresa."""

import re
from typing import Literal

import polars as pl

from pipeline.api import Settings, Table, Tokenizer, is_filler

from .spellings import normalized

# Applied in order, as in Metaphone. A sound that is final is written as a capital.
PORTUGUESE = [
    (r"([a-z])\1+(?<!ss)", r"\1"),
    (r"y", "i"),
    (r"ph", "F"),
    (r"ch(?=r)|c(?=[^eih]|$)|qu(?=[ei])|[qk]", "K"),
    (r"s?ch|sh", "X"),
    (r"lh|li(?=[aeou])", "1"),
    (r"nh", "3"),
    (r"h", ""),
    (r"[sx]?c|ss|z$", "S"),
    (r"(?<=[aeiou])s(?=[aeiou])|(?<=^e)x(?=[aeiou])", "Z"),
    (r"x(?=[^aeiou]|$)", "S"),
    (r"g(?=[ei])", "J"),
    (r"w", "V"),
    (r"m(?=[^aeiou]|$)", "N"),
    (r"(?<=[aeio])l(?=[^aeiou]|$)", "u"),
    (r"(?<!^)[aeiou]", ""),
]


class PhoneticSettings(Settings):
    language: Literal["english", "portuguese"] = "english"
    """Metaphone for English, or rules of its kind for Brazilian Portuguese."""


class Phonetic(Tokenizer):
    """Each word's sound. A date is its day, month and year, and other numbers stay as they are."""

    name = "phonetic"
    settings: PhoneticSettings

    def tokenize(self, cells: Table) -> Table:
        from jellyfish import metaphone

        sound = portuguese if self.settings.language == "portuguese" else metaphone
        cells = cells.filter(~is_filler(pl.col("text")))
        texts = normalized(
            cells["text"].str.to_lowercase().str.replace_all("ç", "ss", literal=True)
        )
        texts = texts.str.replace(r"^((?:19|20)\d\d)([01]\d)([0-3]\d)$", "y${1} m${2} d${3} ${0}")
        tokens = cells.with_columns(text=texts.str.extract_all(r"\w+")).explode("text").drop_nulls()
        words = tokens["text"].filter(tokens["text"].str.contains("^[a-z]+$")).unique()
        sounds = pl.Series([sound(word) or word for word in words], dtype=pl.String)
        return tokens.with_columns(pl.col("text").replace(words, sounds))


def portuguese(word: str) -> str:
    for pattern, replacement in PORTUGUESE:
        word = re.sub(pattern, replacement, word)
    return word.upper()
