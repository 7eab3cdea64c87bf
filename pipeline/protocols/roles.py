"""Roles: what a column holds, and what that says about the kind of entity in the table."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, get_args

import polars as pl
import xxhash

from pipeline.flow.rows import Table
from pipeline.protocols.plugin import Plugin

Entity = Literal[
    "person", "household", "organisation", "place", "product", "work", "event", "other"
]
ENTITIES: tuple[Entity, ...] = get_args(Entity)
UNKNOWN = "other"
"""The role of a column that no role claims, and the entity of a table that suggests none."""

Habits = Mapping[str, Any]
"""How one column writes its values, such as whether the day comes before the month."""

LEAST_ADMITTED = 0.5


@dataclass(frozen=True)
class Identifies:
    """How well a role tells an entity from its neighbours: relatives, sister firms, sequels."""

    shared: float
    """How often two neighbours have the same value."""

    differs: float = 0.0
    """How often two records of one entity have different values, in any table."""

    differs_at_most: float = 0.3
    """The most to which `differs` is raised when it is learnt from a table's clear duplicates."""

    slips: float = 0.0
    """Replaces `differs`, if it is higher, for values so similar that one may be a typo."""

    alike: float = 1.0
    """How often two neighbours' different values are that similar. Serial numbers always are."""

    omitted: float = 1.0
    """How often only one record of an entity has a value. It is low for `Jr` or `(Live)`."""


@dataclass(frozen=True)
class Column:
    """A sample of one column."""

    name: str
    cells: pl.Series
    """One for each sampled record, without outer spaces. Blanks and filler are null."""

    share: Callable[[str], float]
    """The share of the filled cells in which a regular expression is found."""

    notes: dict[Any, Any] = field(default_factory=dict, compare=False)
    """A cache for whatever roles compute about the column."""

    @functools.cached_property
    def values(self) -> pl.Series:
        return self.cells.drop_nulls()

    @functools.cached_property
    def variety(self) -> float:
        """The number of distinct values divided by the number of filled cells."""
        return self.values.n_unique() / max(len(self.values), 1)

    @functools.cached_property
    def header(self) -> list[str]:
        """The words of the name, in lower case and without accents or numbers."""
        return _words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name))

    def is_headed(self, phrases: str) -> float:
        """Return the share of the header that the best phrase covers. See `Role.headers`."""
        whole, (anywhere, alone) = "".join(self.header), _phrases(phrases)
        if whole in alone:
            return 1.0
        covered = [len(piece) for piece in self._pieces if piece in anywhere]
        return max(covered) / len(whole) if covered else 0.0

    @functools.cached_property
    def _pieces(self) -> set[str]:
        """Runs of the header's words, and what may be a part of a compound word."""
        words = [word[:30] for word in self.header[:12]]
        pieces = {"".join(words[start:end]) for start, end in _spans(len(words))}
        for word in words:
            if word[0] >= "\u2e80":  # Chinese, Japanese and Korean have short words and no spaces.
                pieces |= {word[start:end] for start, end in _spans(len(word)) if end > start + 1}
            else:
                pieces |= {word[start:] for start in range(3, len(word) - 4)}
        return pieces


@dataclass(frozen=True)
class Sample:
    """A sample of the table, and what is known of it so far."""

    columns: list[Column]
    size: int
    """The number of records in the whole table."""

    roles: Mapping[str, str] = field(default_factory=dict)
    """Each column's role. Claims are made twice, and the second time this has the first result."""

    notes: dict[Any, Any] = field(default_factory=dict, compare=False)
    """A cache for whatever roles compute about the table."""

    @classmethod
    def of(cls, cells: Mapping[str, pl.Series], size: int) -> Sample:
        """Build a sample from each column's cells. `size` is that of the whole table."""
        everything = pl.concat(cells.values())
        filled = everything.is_not_null().to_numpy().reshape(len(cells), -1).sum(axis=1).clip(1)

        hashes = everything.hash().to_numpy().tobytes()
        known = _known_shares(len(cells), xxhash.xxh3_128_digest(hashes))

        def shares(pattern: str) -> list[float]:
            if pattern not in known:  # It is slow to compile, so all columns are tried at once.
                found = everything.str.contains(pattern).fill_null(False).to_numpy()
                known[pattern] = (found.reshape(len(cells), -1).sum(axis=1) / filled).tolist()
            return known[pattern]

        def column(number: int, name: str) -> Column:
            return Column(name, cells[name], lambda pattern: shares(pattern)[number])

        return cls([column(number, name) for number, name in enumerate(cells)], size)

    @functools.cached_property
    def _found(self) -> set[str]:
        return set(self.roles.values())

    def has(self, *roles: str) -> bool:
        return not self._found.isdisjoint(roles)

    def with_role(self, *roles: str) -> list[Column]:
        if roles not in self.notes:
            self.notes[roles] = [one for one in self.columns if self.roles.get(one.name) in roles]
        return list(self.notes[roles])

    def beside(self, column: Column) -> list[Column]:
        """Return the columns to the left and right of this one."""
        at = self._positions[column.name]
        return self.columns[max(at - 1, 0) : at] + self.columns[at + 1 : at + 2]

    @functools.cached_property
    def _positions(self) -> dict[str, int]:
        return {column.name: at for at, column in enumerate(self.columns)}


class Role(Plugin):
    """What a column can be. All installed roles compete for each column."""

    kind = "role"

    headers: ClassVar[str] = ""
    """Phrases, separated by commas, that mark a header. One with a leading = must be all of it."""

    admits: ClassVar[str] = ""
    """A regular expression that most cells must have, or else the header is not believed."""

    recognises: ClassVar[str] = ""
    """A regular expression that is proof enough, whatever the header, if most cells have it."""

    names: ClassVar[tuple[Entity, ...]] = ()
    """The entities that this role can name. A table's entity must be named by some column."""

    suggests: ClassVar[Mapping[Entity, float]] = {}
    """Points for entities. The one with most points from all roles is the table's entity."""

    identifies: ClassVar[Mapping[Entity, Identifies]] = {}
    """For each kind of entity, how well a difference in this role tells two of them apart."""

    ignored_for: ClassVar[tuple[Entity, ...]] = ()
    """The entities for which this role is not compared."""

    compared_as: ClassVar[Literal["name", "words", "code", "date"]] = "words"
    """A name agrees if any word does. Words differ if each side has some that the other lacks.
    A code or a date agrees only as a whole.
    """

    group: ClassVar[str] = ""
    """Roles of one group count as one piece of evidence, like street, town and postcode."""

    is_distinctive: ClassVar[bool] = False
    """Whether strangers never share a value by chance, however many records have it."""

    columns_differ: ClassVar[bool] = False
    """Whether two columns of this role hold different things, as two kinds of id would."""

    parts: ClassVar[tuple[str, ...]] = ()
    """The other roles that `label` finds within a cell."""

    def claim(self, column: Column, table: Sample) -> float:
        """Score how well a column fits, from 0 to 1. The highest score of 0.3 or more wins."""
        covered = column.is_headed(self.headers)
        if covered and (column.values.is_empty() or column.share(self.admits) >= LEAST_ADMITTED):
            return 0.6 + 0.3 * covered
        return 0.55 if self.recognises and column.share(self.recognises) >= 0.7 else 0.0

    def habits(self, column: Column, entity: Entity) -> Habits:
        """Return what `spell` and `label` need to know about a column, as JSON values."""
        return {}

    def spell(self, cells: pl.Series, habits: Habits) -> pl.Series:
        """Normalise cells before they are tokenized, so that spellings of one value agree."""
        return cells

    def label(self, tokens: Table, habits: Habits) -> Table:
        """Add a `role` to each token's `cell` and `text`. It may also rewrite or drop tokens."""
        return tokens.hstack([pl.Series("role", [self.name]).new_from_index(0, tokens.height)])

    def synonyms(self) -> Iterator[tuple[str, str]]:
        """Yield pairs of tokens that may stand for each other."""
        return iter(())


@functools.lru_cache(maxsize=16)
def _known_shares(columns: int, cells_digest: bytes) -> dict[str, list[float]]:
    """Keep a sample's shares by pattern, since one process often meets the same table again."""
    return {}


def _spans(length: int) -> Iterator[tuple[int, int]]:
    return ((start, end) for end in range(length + 1) for start in range(end))


def _words(text: str) -> list[str]:
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    bare = unicodedata.normalize("NFC", bare).replace("#", " no ").replace("\u0142", "l")
    return re.findall(r"[^\W\d_]+", bare.replace("\u0131", "i"))


@functools.cache
def _phrases(phrases: str) -> tuple[set[str], set[str]]:
    """Return the phrases that may occur anywhere in a header, and those that must be all."""
    anywhere, alone = set[str](), set[str]()
    for phrase in filter(str.strip, phrases.split(",")):
        (alone if phrase.strip().startswith("=") else anywhere).add("".join(_words(phrase)))
    return anywhere, alone
