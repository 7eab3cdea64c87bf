"""Finds some lines in a long text, by counting the line breaks of eight bytes at a time."""

import numpy as np

from pipeline.api import Array, inlined, precompiled

NEWLINE = ord("\n")
WORDS_AT_ONCE = 16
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
    word = breaks = 0
    for number in range(len(lines)):
        word, breaks = _skip(words, word, breaks, lines[number], WORDS_AT_ONCE)
        word, breaks = _skip(words, word, breaks, lines[number], 1)
        count = breaks
        for at in range(8 * word, len(text)):
            count += text[at] == NEWLINE
            if count > lines[number]:
                ends[number] = at + 1
                break


@inlined
def _skip(words: Array, word: int, breaks: int, most: int, step: int) -> tuple[int, int]:
    """Go on by so many words at a time, for as long as that passes `most` line breaks at most."""
    while word + step <= len(words):
        sums = np.uint64(0)
        for at in range(step):
            sums += _ones_for_newlines(words[np.uint64(word + at)])
        more = int(np.int64(sums * EACH_BYTE >> np.uint64(56)))
        if breaks + more > most:
            break
        word, breaks = word + step, breaks + more
    return word, breaks


@inlined
def _ones_for_newlines(word: np.uint64) -> np.uint64:
    """Turn each byte into 1 if it is a line break, and else into 0."""
    others = word ^ NEWLINES
    return ~((others & LOW_BITS) + LOW_BITS | others | LOW_BITS) >> np.uint64(7)
