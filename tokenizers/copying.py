"""Copies the tokens of each distinct text back to all the cells that have it."""

from typing import NamedTuple

import numpy as np

from pipeline.api import Array, Ragged, Table, enum_numbers, inlined, precompiled

ZERO, NINE = map(ord, "09")


class Tokens(NamedTuple):
    """The tokens of the distinct texts, as arrays with a value for each token."""

    cell: Array
    hash: Array
    role: Array
    text: Ragged


def copies(tokens: Table, which: Array, most: int) -> tuple[Array, Array]:
    """Return the cell and the row of `tokens` for each copy. `which` has each cell's `cell` there.

    A cell gets only the first `most` of its tokens, and none of them twice.
    """
    arrays = Tokens(
        tokens["cell"].to_numpy().astype(np.uint32),
        tokens["text"].hash().to_numpy(),
        enum_numbers(tokens["role"]).astype(np.uint16),
        Ragged.of(tokens["text"]),
    )
    kept = np.empty(tokens.height, np.uint32)
    spans = np.zeros((which.max(initial=0) + 1, 2), np.uint32)
    choose_tokens(arrays, most, kept, spans)
    out = np.empty((2, spans[:, 1].take(which).sum()), np.uint32)
    copy_tokens(which, kept, spans, out)
    return out[0], out[1]


@precompiled
def choose_tokens(tokens: Tokens, most: int, kept: Array, spans: Array) -> None:
    """List the rows that are `kept`, and give each text its start and its length in that list."""
    count = 0
    for at in range(len(tokens.cell)):
        span = spans[tokens.cell[at]]
        is_repeat = False
        for earlier in range(count - span[1], count):
            is_repeat |= _repeats(at, kept[earlier], tokens)
        if span[1] < most and not is_repeat:
            kept[count] = at
            count += 1
            span[1] += 1
            span[0] = count - span[1]


@inlined
def _repeats(at: int, earlier: int, tokens: Tokens) -> bool:
    """Equal numbers with different roles are both kept: a flat and its house may share one."""
    if tokens.hash[at] != tokens.hash[earlier]:
        return False
    start, end = tokens.text.starts[at], tokens.text.starts[at + 1]
    is_number = start < end and ZERO <= tokens.text.values[start] <= NINE
    return bool(tokens.role[at] == tokens.role[earlier] or not is_number)


@precompiled
def copy_tokens(which: Array, kept: Array, spans: Array, out: Array) -> None:
    count = 0
    for cell in range(len(which)):
        start = spans[which[cell], 0]
        for at in range(start, start + spans[which[cell], 1]):
            out[0, count], out[1, count] = cell, kept[at]
            count += 1
