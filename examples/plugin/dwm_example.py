"""One small plugin of each kind. Copy this folder to start a package of your own."""

import math
import re
import unicodedata
from collections import Counter

import polars as pl
from pydantic import Field

from pipeline.api import (
    Blocker,
    Closure,
    Comparator,
    Corrector,
    Judge,
    Plugin,
    Rows,
    Settings,
    Token,
    Tokenizer,
    Work,
    hookimpl,
)


class Unaccented(Tokenizer):
    """Lower-case words without their accents, so that Zoë is zoe."""

    name = "unaccented"

    def tokens(self, text: str) -> list[str]:
        letters = unicodedata.normalize("NFKD", text.casefold())
        return re.findall(r"\w+", "".join(c for c in letters if not unicodedata.combining(c)))


class AbbreviationSettings(Settings):
    long_forms: dict[str, str] = Field(default={"st": "street", "rd": "road", "ave": "avenue"})
    """Each abbreviation, and what it stands for."""


class Abbreviations(Corrector):
    """Spells abbreviations out."""

    name = "abbreviations"
    settings: AbbreviationSettings

    def correct(self, work: Work) -> Rows:
        spelled_out = pl.col("text").replace(self.settings.long_forms)
        return work.tokens.map(lambda tokens: tokens.with_columns(spelled_out))


class PrefixSettings(Settings):
    length: int = Field(default=4, ge=1)
    """How many characters of a token make its key."""

    most_frequent: int = Field(default=20, ge=1)
    """More frequent tokens make no key."""


class Prefix(Blocker):
    """Compares records that have uncommon tokens with the same beginning."""

    name = "prefix"
    settings: PrefixSettings

    def keys(self, tokens: list[Token]) -> list[str]:
        uncommon = (token for token in tokens if token.frequency <= self.settings.most_frequent)
        return [token[: self.settings.length] for token in uncommon]


class RareOverlap(Comparator):
    """The share of the lighter record's tokens that the other has too. Rare ones weigh most."""

    name = "rare-overlap"

    def fit(self, work: Work) -> dict[str, int]:
        return {"records": work.size}

    def score(self, left: list[Token], right: list[Token]) -> float:
        lighter = min(self.weight(set(left)), self.weight(set(right)))
        return self.weight(set(left) & set(right)) / lighter if lighter else 0.0

    def weight(self, tokens: set[Token]) -> float:
        # fsum gives the same bits in any order, and a set has none.
        return math.fsum(math.log1p(self.model["records"] / token.frequency) for token in tokens)


class Stars(Closure):
    """Breaks chains: each cluster is one well-linked record and those that it links to."""

    name = "stars"

    def split(self, pairs: list[tuple[int, int, float]], threshold: float) -> list[set[int]]:
        links = [{left, right} for left, right, score in pairs if score >= threshold]
        stars = []
        while links:
            degree = Counter(record for link in links for record in link)
            centre = max(sorted(degree), key=lambda record: degree[record])
            stars.append({record for link in links if centre in link for record in link})
            links = [link for link in links if not link & stars[-1]]
        return stars


class SizeSettings(Settings):
    largest: int = Field(default=10, ge=2)
    """A cluster of more records is tried again at a higher threshold."""


class SmallEnough(Judge):
    """Doubts a cluster that is larger than any real one should be."""

    name = "small-enough"
    settings: SizeSettings

    def accepts(self, records: list[list[Token]]) -> bool:
        return len(records) <= self.settings.largest


@hookimpl
def dwm_plugins() -> list[type[Plugin]]:
    return [Unaccented, Abbreviations, Prefix, RareOverlap, Stars, SmallEnough]
