"""The facts of a table: the things that two records can be said to agree or differ in."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.api import Array, Identifies, Role, Table, Work, plugin_named

from .packing import BASE, FULL, HASHES, crowd_of

MOST_FACTS = 32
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
    is_wordy: bool = False  # It has a word or two of many, as a name would.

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
    nats: Array  # the information in a token of each rarity


@dataclass(frozen=True)
class Facts:
    """The first is all that is left over, which has no role."""

    entity: str
    listed: list[Fact]
    synonyms: Array
    size: int
    entity_overruled: bool = False

    @classmethod
    def of(cls, work: Work) -> Facts:
        wholes, habits, roles = work.wholes, work.habits, dict[str, Role]()
        columns: dict[tuple[str, str], list[str]] = {}
        for column, name in sorted(work.roles.items()):
            for part in (name, *plugin_named("role", name).parts):
                role = roles.setdefault(part, plugin_named("role", part))
                if work.entity not in role.ignored_for:
                    apart = wholes.get(column, column) if role.columns_differ else ""
                    columns.setdefault((part, apart), []).append(wholes.get(column, column))

        def fact(role: Role, apart: str) -> Fact:
            identifies = role.identifies.get(work.entity)  # type: ignore[call-overload]
            style = STYLES[role.compared_as] if identifies else ROUGHLY
            own = tuple(dict.fromkeys(columns[role.name, apart]))
            is_wordy = habits[own[0]].get("wordy", False)
            group = role.group or f"{role.name} {apart}"
            return Fact(role.name, own, group, style, identifies, role.is_distinctive, is_wordy)

        found = [fact(roles[name], apart) for name, apart in columns]
        found.sort(key=lambda fact: (not fact.identifies, fact.role == "other", fact.role))
        pairs = [pair for role in roles.values() for pair in role.synonyms()]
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

    @cached_property
    def schema(self) -> Schema:
        return Schema(
            np.array([fact.style for fact in self.listed]),
            np.array([fact.is_one_value for fact in self.listed]),
            np.array([one.group == "address" for one in self.listed]),
            np.array([bool(one.identifies and one.identifies.omitted < 1) for one in self.listed]),
            self.synonyms,
            np.log(np.maximum((1 + crowd_of(self.size)) ** (np.arange(FULL + 1) / FULL) - 1, 1)),
        )


NO_FACTS = Facts("other", [REST], np.zeros(0, np.int64), 0)


def _hash(word: str) -> int:
    """The same as the one that `describing.py` gives a token."""
    hashed = 0
    for letter in word:
        hashed = (hashed * BASE + int.from_bytes(letter.encode())) % HASHES
    return hashed
