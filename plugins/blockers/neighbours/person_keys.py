"""Blocking keys for a large table of people, in which one name or date is shared by too many.

The keys are each rare token, pairs of tokens that tell of different facts, and the whole record.
A word is paired by its first letters, which most typos and short forms leave as they are.
"""

import functools
from typing import NamedTuple

import numpy as np

from pipeline.api import (
    Array,
    Ragged,
    Role,
    Table,
    enum_numbers,
    inlined,
    plugin_named,
    precompiled,
    runs,
)

from .entries import entry, hashed, level_of, record_bits
from .index import IndexLayout

MAX_RARE = 20  # the greatest frequency of a token that is a key by itself
MAX_SHARE = 20  # A token that more than one in so many records have is not paired, unless a name.
PAIRED_TOKENS = 6
STEM = 4  # in bytes, or twice as many outside ASCII
TOKEN_WEIGHT = 7  # what a usual token adds to its record's weight
# In levels, from that of a rare token: a pair weighs more, and so does a rare phone or the like.
# An address, which a family shares, weighs less.
PAIRED, DISTINCTIVE, OF_AN_ADDRESS = -4, -4, 4
# Tokens are paired in order of rank, and the rarest first. A fact's next token ranks lower.
IDENTIFYING, NEXT_OF_A_FACT, OTHER, NEVER = (rank << 40 for rank in (0, 2, 3, 2**16))
ADDRESS = -1  # the number of that fact
NINE = ord("9")
# One person's records nearly always share one of their rarer keys. The same limit on the keys of
# `word_keys` would lose many true pairs of products and firms.
LEFT_FOR_NEWCOMERS = 0.45


class TokenArrays(NamedTuple):
    """The tokens of some records, as arrays with one value for each token."""

    starts: Array  # the exception: the index of each record's first token
    record: Array
    frequency: Array
    column: Array
    role: Array
    text: Ragged


class Roles(NamedTuple):
    """What the keys need to know of each role."""

    group: Array  # a negative number, or 0 for a role whose columns are each a fact of their own
    rank: Array
    shift: Array  # of the level of a token that is a key by itself
    is_name: Array


class Choice(NamedTuple):
    """A scratch buffer with one value for each token of a record."""

    stem: Array
    fact: Array
    cost: Array
    chosen: Array


def keys(table: Table, layout: IndexLayout) -> Ragged:
    """Return the index entries of each record, for a table of tokens that is sorted by record."""
    record, frequency = (
        table[name].to_numpy().astype(np.uint32, copy=False) for name in ("record", "frequency")
    )
    column, role = (enum_numbers(table[name]).astype(np.uint16) for name in ("column", "role"))
    tokens = TokenArrays(runs(record), record, frequency, column, role, Ragged.of(table["text"]))
    choice = Choice(*np.empty((4, np.diff(tokens.starts).max(initial=0)), np.int64))
    capacity = table.height + PAIRED_TOKENS**2 // 2 * len(tokens.starts)
    out = Ragged(np.zeros_like(tokens.starts), np.empty(capacity, np.int64))
    roles = _roles(tuple(table["role"].dtype.categories))  # type: ignore[attr-defined]
    fill_person_entries(tokens, roles, layout, choice, out)
    return out.first(len(out.starts) - 1)


@functools.cache
def _roles(names: tuple[str, ...]) -> Roles:
    roles = [plugin_named("role", name) for name in names]
    groups = ["", "address", *(role.group for role in roles)]
    leads = (
        "person" in {*role.names, *role.identifies} or role.is_distinctive or role.group
        for role in roles
    )
    return Roles(
        np.array([-groups.index(role.group) for role in roles]),
        np.array([IDENTIFYING if does else OTHER for does in leads]),
        np.array([_shift(role) for role in roles]),
        np.array(["person" in role.names for role in roles]),
    )


def _shift(role: Role) -> int:
    if role.group == "address":
        return 2 * OF_AN_ADDRESS
    return DISTINCTIVE if role.is_distinctive else 0


@precompiled
def fill_person_entries(
    tokens: TokenArrays, roles: Roles, layout: IndexLayout, choice: Choice, entries: Ragged
) -> None:
    """Write each record's `entries`."""
    count = 0
    out = entries.values
    for number in range(len(tokens.starts) - 1):
        first, length = tokens.starts[number], tokens.starts[number + 1] - tokens.starts[number]
        record = record_bits(tokens.record[first], layout)
        level = level_of(TOKEN_WEIGHT * length)
        is_sought = tokens.record[first] >= layout.size  # The index may count its tokens as rarer.
        whole = 0x2545F4914F6CDD1D
        for at in range(length):
            key = _describe(first + at, at, tokens, roles, layout, choice)
            whole ^= key
            shift = roles.shift[tokens.role[first + at]]
            out[count] = entry(key, record, level + shift, layout)
            # The entry is kept by moving on, which is faster than a branch.
            count += is_sought | (tokens.frequency[first + at] <= MAX_RARE)

        for rank in range(_choose(length, choice)):
            one = choice.chosen[rank]
            for other in choice.chosen[:rank]:
                shift = PAIRED + _lighter(one, choice) + _lighter(other, choice)
                key = choice.stem[one] ^ choice.stem[other]
                out[count] = entry(key, record, level + shift, layout)
                count += 1
        out[count] = entry(whole, record, level, layout)
        count += 1
        entries.starts[number + 1] = count


@inlined
def _describe(
    token: int, at: int, tokens: TokenArrays, roles: Roles, layout: IndexLayout, choice: Choice
) -> int:
    """Fill in a token's place in `choice`, and return its hash."""
    letters, start, end = (
        tokens.text.values,
        tokens.text.starts[token],
        tokens.text.starts[token + 1],
    )
    frequency, role = np.int64(tokens.frequency[token]), tokens.role[token]
    key = hashed(letters, start, end, 0)
    is_word = start < end and letters[start] > NINE
    stem_end = min(end, start + (STEM << int(is_word and letters[start] >= 128)))
    choice.stem[at] = hashed(letters, start, stem_end, 0) if is_word else key
    choice.fact[at] = roles.group[role] if roles.group[role] else np.int64(tokens.column[token])
    # A rare word may be a typo of a common one, but a rare number is key enough by itself.
    is_telling = roles.is_name[role] or frequency * MAX_SHARE < layout.size
    is_paired = is_telling and (is_word or frequency > MAX_RARE)
    # The low bits of the hash break ties in the same way in every record.
    choice.cost[at] = roles.rank[role] + (frequency << 8 | key & 255) if is_paired else NEVER
    return key


@inlined
def _choose(length: int, choice: Choice) -> int:
    """List the tokens to pair in `chosen`, and return how many they are."""
    cost = choice.cost
    for count in range(PAIRED_TOKENS):
        best = 0
        for at in range(length):
            best = at if cost[at] < cost[best] else best
        if cost[best] >= NEVER:
            return count
        choice.chosen[count] = best
        for at in range(length):
            cost[at] += NEXT_OF_A_FACT * (choice.fact[at] == choice.fact[best])
            cost[at] += NEVER * (choice.stem[at] == choice.stem[best])
    return PAIRED_TOKENS


@inlined
def _lighter(at: int, choice: Choice) -> int:
    return OF_AN_ADDRESS * int(choice.fact[at] == ADDRESS)
