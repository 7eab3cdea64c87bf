"""Marks the words in which records differ, and shortens long cells around those words."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

WORD = re.compile(r"(\w+)")
GAP = "\N{HORIZONTAL ELLIPSIS}"
CONTEXT = 16  # characters that are kept on each side of a difference


class Piece(NamedTuple):
    text: str
    differs: bool


Cell = list[Piece]


def usual_words(cells: Iterable[str]) -> set[str] | None:
    """Return the words of most of the filled cells, and those of the one commonest spelling.

    If no cell is filled, there is nothing to differ from, and the result is None.
    """
    spellings, counts = Counter[frozenset[str]](), Counter[str]()
    for cell, copies in Counter(filter(str.strip, cells)).items():
        words = frozenset(map(str.casefold, WORD.findall(cell)))
        spellings[words] += copies
        counts.update(dict.fromkeys(words, copies))
    if not spellings:
        return None
    half = spellings.total() / 2
    usual = {word for word, count in counts.items() if count > half}
    (commonest, most), *others = spellings.most_common(2)
    return usual | commonest if all(copies < most for _, copies in others) else usual


def marked(cell: str, usual: set[str] | None) -> Cell:
    """Split a cell into the stretches that have usual words and those that have others."""
    if usual is None:
        return [Piece(cell, False)]
    parts = WORD.split(cell)  # Words are at the odd places.
    differs = [at % 2 == 1 and part.casefold() not in usual for at, part in enumerate(parts)]
    for at in range(2, len(parts) - 1, 2):
        differs[at] = differs[at - 1] and differs[at + 1]
    runs = groupby(zip(parts, differs, strict=True), key=lambda part: part[1])
    pieces = (Piece("".join(text for text, _ in run), is_odd) for is_odd, run in runs)
    return [piece for piece in pieces if piece.text]


def shortened(cell: Cell, longest: int) -> Cell:
    """Cut a cell to about `longest` characters, first where it does not differ.

    An ellipsis stands for each cut, and is marked if it hides a difference.
    """
    if sum(len(piece.text) for piece in cell) <= longest:
        return cell
    if not any(piece.differs for piece in cell):
        return [Piece(cut("".join(piece.text for piece in cell), longest), False)]
    context, room = min(CONTEXT, longest // 4), longest
    kept: Cell = []
    for at, (text, differs) in enumerate(cell):
        if not differs and len(text) > 2 * context:
            text = _start(text, context) + GAP + _start(text[::-1], context)[::-1]
        if len(text) > room:
            hides_difference = any(piece.differs for piece in cell[at:])
            return [*kept, Piece(_start(text, room), differs), Piece(GAP, hides_difference)]
        kept.append(Piece(text, differs))
        room -= len(text)
    return kept


def cut(text: str, longest: int) -> str:
    """Return the text or, if it is too long, its start and an ellipsis."""
    return text if len(text) <= longest else _start(text, longest) + GAP


def _start(text: str, longest: int) -> str:
    """Return the first characters of a longer text, in whole words unless that leaves too few."""
    words = "".join(WORD.split(text[: longest + 1])[:-2])
    if WORD.match(text, longest) and 2 * len(words) >= longest:
        return words
    return text[:longest]
