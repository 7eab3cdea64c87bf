"""Matches the columns of several files to each other, by their names and by their values."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from pipeline.flow.rows import Table
from pipeline.values.dates import with_plain_dates
from pipeline.values.filler import is_filler

WORDS_KEPT = 4_000
LEAST_LIKENESS = 0.04
LEAST_WEIGHTED_WORDS, SURELY_SHARED = 3.5, 8  # numbers of shared words that are no coincidence


@dataclass
class Vocabulary:
    """A bottom-k sketch of a column's words, from which two columns' overlap is estimated."""

    hashes: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.UInt64))
    cells: int = 0
    words: int = 0

    def add(self, cells: pl.Series) -> None:
        cells = cells.filter(cells != "")
        words = words_of(cells)
        self.cells += len(cells)
        self.words += len(words)
        self.hashes = self.hashes.append(words.hash()).unique().bottom_k(WORDS_KEPT)

    @property
    def length(self) -> float:
        return self.words / max(self.cells, 1)

    def likeness(self, other: "Vocabulary") -> float:
        both = [self.hashes.to_list(), other.hashes.to_list()]
        limit = min((max(hashes) for hashes in both if len(hashes) == WORDS_KEPT), default=2**64)
        ours, theirs = ({word for word in hashes if word <= limit} for hashes in both)
        shared = len(ours & theirs)
        # A few shared words say nothing where, like yes and no, they are all that there is.
        varied = 4 * len(ours) > self.cells and 4 * len(theirs) > other.cells
        found = shared / math.sqrt(len(ours) * len(theirs)) if shared else 0
        is_reliable = varied or shared * found >= LEAST_WEIGHTED_WORDS or shared >= SURELY_SHARED
        return found if is_reliable else 0


def vocabularies(names: list[str], batches: Iterable[Table]) -> dict[str, Vocabulary]:
    found = {name: Vocabulary() for name in names}
    for batch in batches:
        for name, cells in zip(names, batch, strict=True):
            found[name].add(cells)
    return found


def same_by_name(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Map each name to the known name that equals it, ignoring case and punctuation."""
    names, known = list(names), list(known)
    found = {name: name for name in names if name in known}
    free = {_bare(name): name for name in known if name not in found}
    for name in names:
        if name not in found and _bare(name) in free:
            found[name] = free.pop(_bare(name))
    return found


def same_by_values(
    new: Mapping[str, Vocabulary], known: Mapping[str, Vocabulary]
) -> tuple[dict[str, str], dict[str, str]]:
    """Return two maps: new columns to the known ones they equal, and parts to their wholes."""
    both = {**new, **known}
    likeness = {(a, b): new[a].likeness(known[b]) for a in new for b in known}
    likeness |= {(b, a): value for (a, b), value in likeness.items()}
    best: dict[str, str] = {}
    for one, other in sorted(likeness, key=lambda pair: (-likeness[pair], pair)):
        if likeness[one, other] >= LEAST_LIKENESS:
            best.setdefault(one, other)

    same: dict[str, str] = {}
    wholes: dict[str, str] = {}
    for name, partner in best.items():
        parts = [part for part in best if best[part] == name]
        if len(parts) > 1 and sum(both[part].length for part in parts) < 1.3 * both[name].length:
            wholes |= dict.fromkeys(parts, name)
        elif name in new and best[partner] == name:
            same[name] = partner
    return {name: same[name] for name in same if name not in wholes}, wholes


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name


def words_of(cells: pl.Series) -> pl.Series:
    """Split cells into words. Dates and phones are normalised, and short numbers left out."""
    cells, text = with_plain_dates(cells.str.to_lowercase(), None), pl.first()
    # The two files may disagree about whether the day or the month comes first.
    month, day = text.str.slice(4, 2), text.str.slice(6, 2)
    date = text.str.head(4) + pl.min_horizontal(month, day) + pl.max_horizontal(month, day)
    spelled = (
        pl.when(is_filler(text))
        .then(None)
        .when(text.str.contains(r"^(19|20)\d\d[01]\d[0-3]\d$"))
        .then(date)
        .when(text.str.contains(r"\p{L}"))
        .then(text.str.replace_all("-", " "))
        .otherwise(text.str.replace_all(r"\D", "").str.tail(7))
    )
    words = spelled.str.extract_all(r"\S+@\S+|[\w-]*\p{L}[\w-]*|[\d-]{4,}").explode().drop_nulls()
    return cells.to_frame().select(words).to_series()
