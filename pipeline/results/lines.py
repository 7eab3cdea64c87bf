"""Finds some lines in a long text, by counting the line breaks of eight bytes at a time."""

import numpy as np

from pipeline.api import Array, inlined, precompiled

NEWLINE = ord("\n")
EACH_BYTE = np.uint64(0x0101010101010101)  # Multiplying by it also adds all bytes up in the first.
NEWLINES, LOW_BITS = EACH_BYTE * np.uint64(NEWLINE), EACH_BYTE * np.uint64(0x7F)


def line_ends(text: Array, lines: Array) -> Array | None:
    """Say where these lines end, which are in order. Return None unless the last ends the text."""
    ends = np.zeros(len(lines), np.int64)
    words = text[: len(text) // 8 * 8].view(np.uint64)
    find_line_ends(text, words, lines.astype(np.int64), ends)
    return ends if 0 < ends[-1] == len(text) else None


@precompiled
def find_line_ends(text: Array, words: Array, lines: Array, ends: Array) -> None:
    found = breaks = 0
    for word in range(len(words) + 1):
        if word < len(words) and breaks + _breaks_in(words[word]) <= lines[found]:
            breaks += _breaks_in(words[word])
            continue
        for at in range(8 * word, min(8 * word + 8, len(text))):
            breaks += text[at] == NEWLINE
            while lines[found] < breaks:
                ends[found] = at + 1
                found += 1
                if found == len(lines):
                    return


@inlined
def _breaks_in(word: np.uint64) -> int:
    others = word ^ NEWLINES
    is_zero = ~((others & LOW_BITS) + LOW_BITS | others | LOW_BITS) >> np.uint64(7)
    return int(np.int64(is_zero * EACH_BYTE >> np.uint64(56)))
