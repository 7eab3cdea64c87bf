"""Compiled versions of the `score` methods in `classic.py`."""

import math

import numpy as np

from pipeline.api import Array, compiled

from .distances import ONE, WORD_BITS, short_distance
from .packing import PackedWords, TokenLists


@compiled
def matrix_scores(
    lists: TokenLists,
    vocabulary: PackedWords,
    exact_numbers: bool,
    exact_initials: bool,
    weighted: bool,
) -> Array:
    longest = _longest(lists)
    rows_left, columns_left = np.empty(longest, np.int64), np.empty(longest, np.int64)
    best = np.empty(longest, np.int64)
    cells = np.empty(0)
    masks = np.zeros(vocabulary.alphabet, np.uint64)
    scores = np.empty(len(lists.left))
    for pair in range(len(scores)):
        rows, columns = _words(lists, lists.left[pair]), _words(lists, lists.right[pair])
        if weighted and len(columns) < len(rows):
            rows, columns = columns, rows
        picks = min(len(rows), len(columns))
        total = 0.0
        weights = picks * (picks + 1) / 2

        # Equal words are the greatest cells, so they go first, and need no distances.
        height = 0
        width = len(columns)
        for column in range(width):
            columns_left[column] = columns[column]
        for row in range(len(rows)):
            if _take(columns_left, width, rows[row]):
                width -= 1
                total += (picks - row) / weights if weighted else 1.0
            else:
                rows_left[height] = row
                height += 1

        if len(cells) < height * width:
            cells = np.empty(2 * height * width)
        for row in range(height):
            line = cells[row * width : (row + 1) * width]
            word = rows[rows_left[row]]
            _similarities(
                word, columns_left, line, vocabulary, masks, exact_numbers, exact_initials
            )
            best[row] = _greatest(line)

        for _ in range(min(height, width)):
            top, value = -1, -1.0
            for row in range(height):
                if best[row] >= 0 and cells[row * width + best[row]] > value:
                    top = row
                    value = cells[row * width + best[row]]
            total += value * (picks - rows_left[top]) / weights if weighted else value
            taken = best[top]
            best[top] = -1
            for row in range(height):
                cells[row * width + taken] = -1.0
                if best[row] == taken:
                    best[row] = _greatest(cells[row * width : (row + 1) * width])
        scores[pair] = total if weighted else total / max(1, picks)
    return scores


@compiled
def cosine_scores(lists: TokenLists) -> Array:
    unmatched = np.empty(_longest(lists), np.int64)
    scores = np.empty(len(lists.left))
    for pair in range(len(scores)):
        one, other = _words(lists, lists.left[pair]), _words(lists, lists.right[pair])
        for at in range(len(other)):
            unmatched[at] = other[at]
        shared = 0
        for word in one:
            shared += _take(unmatched, len(other) - shared, word)
        size = len(one) * len(other)
        scores[pair] = shared / math.sqrt(size) if size else len(one) == len(other)
    return scores


@compiled
def monge_elkan_scores(lists: TokenLists, vocabulary: PackedWords) -> Array:
    cells = np.empty(_longest(lists))
    masks = np.zeros(vocabulary.alphabet, np.uint64)
    scores = np.empty(len(lists.left))
    for pair in range(len(scores)):
        one, other = _words(lists, lists.left[pair]), _words(lists, lists.right[pair])
        if len(one) == 0 or len(other) == 0:
            scores[pair] = len(one) == len(other)
            continue
        line = cells[: len(other)]
        total = 0.0
        for word in one:
            _similarities(word, other, line, vocabulary, masks, False, False)
            total += line[_greatest(line)]
        scores[pair] = total / len(one)
    return scores


@compiled
def _words(lists: TokenLists, record: int) -> Array:
    return lists.words[lists.starts[record] : lists.starts[record + 1]]


@compiled
def _longest(lists: TokenLists) -> int:
    longest = 0
    for record in range(len(lists.starts) - 1):
        longest = max(longest, lists.starts[record + 1] - lists.starts[record])
    return longest


@compiled
def _take(words: Array, count: int, word: int) -> bool:
    """Remove the first copy of `word` from `words[:count]`, if there is one."""
    for at in range(count):
        if words[at] == word:
            for later in range(at + 1, count):
                words[later - 1] = words[later]
            return True
    return False


@compiled
def _greatest(line: Array) -> int:
    """Return the index of the first maximum."""
    best = 0
    for at in range(1, len(line)):
        if line[at] > line[best]:
            best = at
    return best


@compiled
def _similarities(
    word: int,
    others: Array,
    line: Array,
    vocabulary: PackedWords,
    masks: Array,
    exact_numbers: bool,
    exact_initials: bool,
) -> None:
    """Fill `line` with the similarity of `word` to each of the first `others`."""
    starts, letters, is_number, _ = vocabulary
    start = starts[word]
    length = starts[word + 1] - starts[word]
    for at in range(min(length, WORD_BITS)):
        masks[letters[start + at]] |= ONE << np.uint64(at)
    for column in range(len(line)):
        other = others[column]
        first, end = starts[other], starts[other + 1]
        numbers = exact_numbers and is_number[word] and is_number[other]
        if numbers or (exact_initials and min(length, end - first) == 1):
            line[column] = word == other
            continue
        if length <= WORD_BITS:
            distance = short_distance(masks, length, letters, first, end)
        else:
            distance = _long_distance(letters[start : start + length], letters[first:end])
        line[column] = 1 - distance / max(length, end - first)
    for at in range(min(length, WORD_BITS)):
        masks[letters[start + at]] = 0


@compiled
def _long_distance(one: Array, other: Array) -> int:
    """Return what `short_distance` does, for texts of any length, with a table of three rows."""
    width = len(other) + 1
    before, above, row = np.empty(width), np.empty(width), np.empty(width)
    for j in range(width):
        row[j] = j
    for i in range(len(one)):
        before, above, row = above, row, before
        row[0] = i + 1
        for j in range(len(other)):
            cost = min(above[j] + (one[i] != other[j]), above[j + 1] + 1, row[j] + 1)
            if i > 0 and j > 0 and one[i] == other[j - 1] and one[i - 1] == other[j]:
                cost = min(cost, before[j - 1] + 1)
            row[j + 1] = cost
    return int(row[width - 1])
