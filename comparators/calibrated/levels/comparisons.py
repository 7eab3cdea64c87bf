"""A table's comparisons and their levels.

As in Splink, a comparison is one thing that two records can agree or differ in, such as the given
name. Here the comparisons are derived from the roles of the columns.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pipeline.api import Array, Identifies, Role, Table, Work, enum_numbers, plugin_named

from ..alignment.token_layout import BASE, FULL, HASHES, RARITY_PRIOR, smoothed_size

MAX_COMPARISONS = 32
UNSEEN_RECORDS = 30  # so that a tiny table does not make every word look common
# How a comparison's level is found. Only those that can identify an entity get a special method;
# the rest go by the share of their weight that matched.
BY_OVERLAP, NAME, WORDS, CODE, DATE = range(5)
STYLES = {"name": NAME, "words": WORDS, "code": CODE, "date": DATE}

# The comparison levels.
(
    BLANK,  # One record has no value.
    EQUAL,
    NEAR,  # a typo in a word, an initial, a nickname, or some extra words
    SLIP,  # so alike that it may be an error, but may as well be another value
    DIFFERENT,
    OMITTED,  # One record has no value, and for this role that is a difference, as for "Jr".
) = range(LEVELS := 6)


@dataclass(frozen=True)
class Comparison:
    """The tokens of one role, in the columns that are compared together."""

    role: str
    columns: tuple[str, ...] = ()
    group: str = ""
    style: int = BY_OVERLAP
    identifies: Identifies | None = None
    is_distinctive: bool = False
    may_identify: bool = False  # Its role is unknown, but it has short and varied values.
    is_category: bool = False  # Its role is unknown, and its few values recur, as months do.

    @property
    def is_independent(self) -> bool:
        """Whether it is known to be independent of the other comparisons. A description is not."""
        return bool(self.identifies) or self.is_distinctive or self.group == "address"

    @property
    def is_one_value(self) -> bool:
        """Whether only its rarest token counts, because its tokens go together, as in New York."""
        return self.style == NAME or (self.group == "address" and not self.is_distinctive)

    def __str__(self) -> str:
        columns = ", ".join(map(repr, self.columns))
        return columns if self.role == "other" else f"{self.role.replace('_', ' ')} ({columns})"


REST = Comparison("other")


class ComparisonSpec(NamedTuple):
    """The properties of the comparisons, as arrays that compiled loops can read."""

    styles: Array
    is_one_value: Array
    is_address: Array
    may_be_omitted: Array
    synonyms: Array  # sorted; each number combines the hashes of two synonyms
    known: Array  # the sorted hashes of the tokens that have synonyms
    nats: Array  # the information in a token of each rarity


@dataclass(frozen=True)
class Comparisons:
    """All of a table's comparisons. The first takes the tokens that belong to no other."""

    entity: str
    listed: list[Comparison]
    synonyms: Array
    size: int
    entity_overruled: bool = False

    @classmethod
    def of(cls, work: Work) -> Comparisons:
        wholes, habits, entity = work.wholes, work.habits, work.entity
        role_named = functools.cache(functools.partial(plugin_named, "role"))
        columns: dict[tuple[str, str], list[str]] = {}
        for column, name in sorted(work.roles.items()):
            for part in (name, *role_named(name).parts):
                role = role_named(part)
                if entity not in role.ignored_for:
                    apart = wholes.get(column, column) if role.columns_differ else ""
                    columns.setdefault((part, apart), []).append(wholes.get(column, column))

        def comparison(role: Role, apart: str) -> Comparison:
            identifies = role.identifies.get(entity)  # type: ignore[call-overload]
            style = STYLES[role.compared_as] if identifies else BY_OVERLAP
            own = tuple(dict.fromkeys(columns[role.name, apart]))
            seen = {one: habits[own[0]].get(one, False) for one in ("may_identify", "is_category")}
            group = role.group or f"{role.name} {apart}"
            return Comparison(role.name, own, group, style, identifies, role.is_distinctive, **seen)

        listed = [comparison(role_named(name), apart) for name, apart in columns]
        listed.sort(
            key=lambda comparison: (
                not comparison.identifies,
                comparison.role == "other",
                comparison.role,
            )
        )
        return cls(
            work.entity,
            [REST, *listed[: MAX_COMPARISONS - 1]],
            _synonyms(tuple(name for name, _ in columns)),
            work.size,
            work.entity_overruled,
        )

    def numbers(self, tokens: Table) -> Array:
        """Return the index of each token's comparison, or 0 if the tokenizer gives no `role`."""
        if "role" not in tokens.columns:
            return np.zeros(tokens.height, np.uint8)
        roles, columns = (tokens[name].dtype.categories.to_list() for name in ("role", "column"))  # type: ignore[attr-defined]
        table = np.zeros((len(roles), len(columns)), np.uint8)
        positions = {name: at for at, name in enumerate(columns)}
        for number, comparison in enumerate(self.listed):
            if comparison.role in roles:
                own = [positions[name] for name in comparison.columns if name in positions]
                table[roles.index(comparison.role), own] = number
        indices: Array = table[enum_numbers(tokens["role"]), enum_numbers(tokens["column"])]
        return indices

    @functools.cached_property
    def spec(self) -> ComparisonSpec:
        return ComparisonSpec(
            np.array([comparison.style for comparison in self.listed]),
            np.array([comparison.is_one_value for comparison in self.listed]),
            np.array([one.group == "address" for one in self.listed]),
            np.array([bool(one.identifies and one.identifies.omitted < 1) for one in self.listed]),
            self.synonyms,
            np.union1d(*np.divmod(self.synonyms, HASHES)),
            _nats(self.size),
        )


NO_COMPARISONS = Comparisons("other", [REST], np.zeros(0, np.int64), 0)


def _nats(size: int) -> Array:
    """Return, for each rarity, the information in such a token: log(records / term frequency)."""
    population = smoothed_size(size)
    frequencies = population / np.maximum(
        (1 + population) ** (np.arange(FULL + 1) / FULL) - 1, 1e-9
    )
    records = population - RARITY_PRIOR + UNSEEN_RECORDS
    nats: Array = np.log(np.maximum(max(records, 1) / frequencies, 1.1))
    return nats


@functools.lru_cache(maxsize=16)
def _synonyms(roles: tuple[str, ...]) -> Array:
    """Return the two hashes of each pair of these roles' synonyms as one number, in order."""
    pairs = (pair for name in roles for pair in plugin_named("role", name).synonyms())
    hashes = [sorted(map(_hash, pair)) for pair in pairs]
    return np.array(sorted({one * HASHES + other for one, other in hashes}), np.int64)


@functools.cache
def _hash(word: str) -> int:
    """Return the hash that `parse_tokens` gives a token with this text."""
    hashed = 0
    for letter in word:
        hashed = (hashed * BASE + int.from_bytes(letter.encode())) % HASHES
    return hashed
