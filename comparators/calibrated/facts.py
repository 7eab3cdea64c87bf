"""The facts of a table: the things that two records can be said to agree or differ in."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.api import Array, Identifies, Role, Table, Work, plugin_named

from .token_layout import BASE, FULL, HASHES, SMALLEST_CROWD, crowd_of

MOST_FACTS = 32
UNSEEN_RECORDS = 30  # so that a tiny table does not make every word look common
# How a fact is compared. Only one that can identify a thing is looked at closely.
ROUGHLY, NAME, WORDS, CODE, DATE = range(5)
STYLES = {"name": NAME, "words": WORDS, "code": CODE, "date": DATE}

# How far two records agree in a fact.
(
    BLANK,  # One of them lacks it.
    EQUAL,
    NEAR,  # a typing error in a word, an initial, a nickname, or some words more
    SLIP,  # so alike that it may be an error, but it may as well be another value
    DIFFERENT,
    OMITTED,  # One of them lacks it, and for this role that is itself a difference.
) = range(LEVELS := 6)


@dataclass(frozen=True)
class Fact:
    role: str
    columns: tuple[str, ...] = ()
    group: str = ""
    style: int = ROUGHLY
    identifies: Identifies | None = None
    is_distinctive: bool = False
    may_identify: bool = False  # Its role is unknown, but it has short and varied values.

    @property
    def is_telling(self) -> bool:
        """Whether it is known to be independent of the others, as a description is not."""
        return bool(self.identifies) or self.is_distinctive or self.group == "address"

    @property
    def is_one_value(self) -> bool:
        """Whether its tokens say no more together than the rarest does, as a town's words do."""
        return self.style == NAME or (self.group == "address" and not self.is_distinctive)

    def __str__(self) -> str:
        columns = ", ".join(map(repr, self.columns))
        return columns if self.role == "other" else f"{self.role.replace('_', ' ')} ({columns})"


REST = Fact("other")


class Schema(NamedTuple):
    """What the compiled loops need to know of the facts."""

    styles: Array
    is_one_value: Array
    is_address: Array
    may_be_omitted: Array
    synonyms: Array  # the hashes of two tokens in one number, in order
    known: Array  # the hashes of the tokens that have synonyms, in order
    nats: Array  # the information in a token of each rarity


@dataclass(frozen=True)
class Facts:
    """The first is all that is left over, which has no role."""

    entity: str
    listed: list[Fact]
    synonyms: Array
    size: int
    entity_overruled: bool = False
    has_several_sources: bool = False

    @classmethod
    def of(cls, work: Work) -> Facts:
        wholes, habits, entity = work.wholes, work.habits, work.entity
        role_named = functools.cache(functools.partial(plugin_named, "role"))
        columns: dict[tuple[str, str], list[str]] = {}
        for column, name in sorted(work.roles.items()):
            for part in (name, *role_named(name).parts):
                role = role_named(part)
                if entity not in role.ignored_for:
                    apart = wholes.get(column, column) if role.columns_differ else ""
                    columns.setdefault((part, apart), []).append(wholes.get(column, column))

        def fact(role: Role, apart: str) -> Fact:
            identifies = role.identifies.get(entity)  # type: ignore[call-overload]
            style = STYLES[role.compared_as] if identifies else ROUGHLY
            own = tuple(dict.fromkeys(columns[role.name, apart]))
            may_identify = habits[own[0]].get("may_identify", False)
            group = role.group or f"{role.name} {apart}"
            return Fact(role.name, own, group, style, identifies, role.is_distinctive, may_identify)

        found = [fact(role_named(name), apart) for name, apart in columns]
        found.sort(key=lambda fact: (not fact.identifies, fact.role == "other", fact.role))
        pairs = [pair for name, _ in columns for pair in role_named(name).synonyms()]
        hashes = [sorted(map(_hash, pair)) for pair in pairs]
        synonyms = np.unique(np.array([one * HASHES + other for one, other in hashes], np.int64))
        return cls(
            work.entity,
            [REST, *found[: MOST_FACTS - 1]],
            synonyms,
            work.size,
            work.entity_overruled,
        )

    def numbers(self, tokens: Table) -> Array:
        """The fact of each token. A tokenizer that gives no `role` leaves them all over."""
        if "role" not in tokens.columns:
            return np.zeros(tokens.height, np.uint8)
        roles, columns = (tokens[name].dtype.categories for name in ("role", "column"))  # type: ignore[attr-defined]
        table = np.zeros((len(roles), len(columns)), np.uint8)
        for number, fact in enumerate(self.listed):
            table[np.ix_(roles == fact.role, columns.is_in(list(fact.columns)))] = number
        found: Array = table[tuple(tokens.select(pl.col("role", "column").to_physical()))]
        return found

    @functools.cached_property
    def schema(self) -> Schema:
        return Schema(
            np.array([fact.style for fact in self.listed]),
            np.array([fact.is_one_value for fact in self.listed]),
            np.array([one.group == "address" for one in self.listed]),
            np.array([bool(one.identifies and one.identifies.omitted < 1) for one in self.listed]),
            self.synonyms,
            np.union1d(*np.divmod(self.synonyms, HASHES)),
            _nats(self.size),
        )


NO_FACTS = Facts("other", [REST], np.zeros(0, np.int64), 0)


def _nats(size: int) -> Array:
    """For each rarity, the logarithm of how many records there are for each token of it."""
    crowd = crowd_of(size)
    frequencies = crowd / np.maximum((1 + crowd) ** (np.arange(FULL + 1) / FULL) - 1, 1e-9)
    records = crowd - SMALLEST_CROWD + UNSEEN_RECORDS
    found: Array = np.log(np.maximum(max(records, 1) / frequencies, 1.1))
    return found


def _hash(word: str) -> int:
    """The same as the one that `describing.py` gives a token."""
    hashed = 0
    for letter in word:
        hashed = (hashed * BASE + int.from_bytes(letter.encode())) % HASHES
    return hashed
