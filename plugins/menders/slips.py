"""The default mender. It corrects entry errors, and leaves what could be a real difference."""

import numpy as np
import polars as pl
from pydantic import Field

from pipeline.api import (
    Array,
    Mender,
    Rows,
    Settings,
    Stored,
    Table,
    Work,
    cells_of,
    distinct,
    lower_case,
)

from .dates import impossible_dates
from .dictionary import languages
from .garbled import garbled, repaired
from .suspects import misplaced, respaced
from .tally import are_real, counted, with_words_of, word_counts
from .typos import corrected, near_words

# In these columns, two values that are one keystroke apart are usually both right.
EXACT_ROLES = (
    "reference",
    "code",
    "product_number",
    "work_number",
    "serial_number",
    "model_code",
    "amount",
    "size",
    "date",
    "timestamp",
    "year",
    "flag",
    "id",
    "row_number",
)
# Digits are corrected only in these roles, in which a person or a firm keeps one number.
OWN_NUMBER_ROLES = ("phone", "personal_number", "tax_number")
# A misspelling must occur only once in its column, or be this much rarer than the right word.
TIMES_RARER = 20
# Without a majority in the cluster, the right word must be this frequent and this long.
MIN_FREQUENCY_WITHOUT_MAJORITY, MIN_LENGTH_WITHOUT_MAJORITY = 5, 5


class SlipSettings(Settings):
    certainty: float = Field(default=0.9, ge=0, le=1)
    """A cluster corrects nothing if a record's confidence or its pairs' mean score is lower."""


class Slips(Mender):
    """Mends garbled accents, typos, split or joined words, and values in the wrong column."""

    name = "slips"
    by_cluster = True
    settings: SlipSettings

    def grade(self, certainty: pl.Series) -> pl.Series:
        return certainty >= self.settings.certainty

    def prepare(self, work: Work) -> Rows:
        return word_counts(work, _worded(work), languages(work))

    def extend(self, work: Work, added: Stored) -> Rows:
        return with_words_of(added, _worded(work), work.prepared)

    def mend(self, work: Work) -> Rows:
        roles, used = work.roles, _mendable(work)
        # A mender that builds on this one may have prepared nothing.
        is_prepared = "prepared" in work.inputs
        counts = work.prepared if is_prepared else work.save(self.prepare(work), key="key")
        counts = counts.sparingly() if work.scope else counts
        own_numbers = [name for name in used if roles[name] in OWN_NUMBER_ROLES]
        birth_dates = [name for name in used if roles[name] == "birth_date"]
        column, word = pl.col("column"), pl.col("word")

        def typos(disputed: Table) -> Table:
            near = near_words(disputed.filter(~column.is_in(birth_dates)))
            near = _rare(
                near.filter(column.is_in(own_numbers) | ~word.str.contains(r"^\d")), counts
            )
            return corrected(near.filter(~are_real(counts, near["word"])))

        def slips(part: Table) -> Table:
            restored, is_sure = garbled(part), self.grade(part["certainty"]).to_numpy()
            cells = _differing(repaired(part) if restored.height else part, is_sure, used)
            spellings = _spellings(cells)
            disputed = spellings.filter(_is_in_a_run(pl.col("group")))
            corrections = [
                _plausible_moves(misplaced(cells, spellings), counts),
                _rare(respaced(disputed), counts),
                typos(disputed),
                impossible_dates(disputed.filter(column.is_in(birth_dates))),
                restored,
            ]
            changes = pl.concat(one["record", "column", "value", "reason"] for one in corrections)
            return changes.unique(["record", "column"], keep="first")

        return work.members.map(slips)


def _mendable(work: Work) -> list[str]:
    return [name for name in work.used_columns if work.roles[name] not in EXACT_ROLES]


def _worded(work: Work) -> list[str]:
    return [name for name in _mendable(work) if work.roles[name] != "birth_date"]


def _differing(members: Table, is_sure: Array, columns: list[str]) -> Table:
    """Return the filled cells of each sure cluster's columns in which they differ, by `group`."""
    cluster = members["cluster"].rle_id().to_numpy()
    by_name = cells_of(members)
    follows = is_sure & (np.diff(cluster, prepend=-1) == 0)  # another row of the same cluster

    def rows_of(name: str) -> Array:
        if name not in columns:
            return np.zeros(0, np.int64)
        hashes, differs = by_name[name].hash().to_numpy(), np.zeros(members.height, bool)
        differs[cluster[np.flatnonzero(follows & (hashes != np.roll(hashes, 1)))]] = True
        return np.flatnonzero(differs.take(cluster) & (by_name[name] != "").to_numpy())

    found = [rows_of(name) for name in by_name]
    rows, column = np.concatenate(found), np.arange(len(found)).repeat([*map(len, found)])
    names = pl.Series(list(by_name), dtype=pl.Enum(list(by_name)))
    return members["record", "source", "cluster"][rows].with_columns(
        text=pl.concat(map(pl.Series.gather, by_name.values(), found), rechunk=True),
        column=names.gather(column),
        group=column * members.height + cluster[rows],
    )


def _spellings(cells: Table) -> Table:
    """Return the first cell with each spelling and its `votes`, in the order of the cells."""
    folded = lower_case(cells["text"])
    firsts, which = distinct((folded.hash() ^ cells["group"].hash()).to_numpy())
    return cells.with_columns(folded=folded).gather(firsts).with_columns(votes=np.bincount(which))


def _is_in_a_run(value: pl.Expr) -> pl.Expr:
    return value.eq_missing(value.shift()) | value.eq_missing(value.shift(-1))


def _rare(suspects: Table, counts: Stored) -> Table:
    """Keep the suspects whose word is rare enough in its column to be a misspelling."""
    if suspects.is_empty():
        return suspects
    wrong, right = counted(counts, *((suspects[n], suspects["column"]) for n in ("word", "word2")))
    long = pl.col("word2").str.len_chars() >= MIN_LENGTH_WITHOUT_MAJORITY
    outvoted = (pl.col("votes2") > 1) | (long & (right >= MIN_FREQUENCY_WITHOUT_MAJORITY))
    alone = (wrong == 1) & ~pl.col("variant")
    return suspects.filter(outvoted, alone | (wrong * TIMES_RARER <= right))


def _plausible_moves(moves: Table, counts: Stored) -> Table:
    """Drop all moves of a record if one of its values is commoner in its present column."""
    if moves.is_empty():
        return moves
    away, home = counted(counts, *((moves["word"], moves[n]) for n in ("away", "column")))
    return moves.filter(~pl.col("record").is_in(moves["record"].filter(away > home).implode()))
