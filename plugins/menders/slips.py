"""Mending slips of the hand, and nothing that could be a real difference."""

import numpy as np
import polars as pl
from pydantic import Field

from pipeline.api import Mender, Rows, Settings, Stored, Table, Work, cells_of, distinct

from .dates import impossible_dates
from .dictionary import is_real, languages
from .garbled import garbled, repaired
from .suspects import misplaced, respaced
from .typos import corrected, near_words
from .words import counted, word_counts

# In these columns, two values that are one keystroke apart are usually both right.
EXACT_ROLES = (
    *("reference", "code", "product_number", "work_number", "serial_number", "model_code"),
    *("amount", "size", "date", "timestamp", "year", "flag", "id", "row_number"),
)
# Digits are mended only in these, of which a person or a firm has one that lasts.
OWN_NUMBER_ROLES = ("phone", "personal_number", "tax_number")
# A slip is this much rarer in its column than the right spelling, or else stands alone.
TIMES_RARER = 20
# Where the cluster is evenly divided, the rest of the column has to decide.
LEAST_KNOWN, SHORTEST_WITHOUT_MAJORITY = 5, 5


class SlipSettings(Settings):
    certainty: float = Field(default=0.9, ge=0, le=1)
    """A cluster corrects nothing if a record's confidence or its pairs' mean score is lower."""


class Slips(Mender):
    """Mends garbled accents, typos, split or joined words, and values in the wrong column."""

    name = "slips"
    settings: SlipSettings

    def mend(self, work: Work) -> Rows:
        sure = (pl.col("size") > 1) & (pl.col("certainty") >= self.settings.certainty)
        roles, spoken = work.roles, languages(work)
        used = [name for name in work.used_columns if roles[name] not in EXACT_ROLES]
        numbered = [name for name in used if roles[name] in OWN_NUMBER_ROLES]
        born = [name for name in used if roles[name] == "birth_date"]
        counts = word_counts(work, [name for name in used if name not in born])
        column, word = pl.col("column"), pl.col("word")

        def typos(disputed: Table) -> Table:
            near = near_words(disputed.filter(~column.is_in(born)))
            near = _rare(near.filter(column.is_in(numbered) | ~word.str.contains(r"^\d")), counts)
            return corrected(near.filter(~is_real(near["word"], spoken)))

        def slips(part: Table) -> Table:
            cells = _differing(repaired(part.filter(sure)), used)
            spellings = _spellings(cells)
            disputed = spellings.filter(_is_in_a_run(pl.col("group")))
            found = [
                _no_rarer_there(misplaced(cells, spellings), counts),
                _rare(respaced(disputed), counts),
                typos(disputed),
                impossible_dates(disputed.filter(column.is_in(born))),
                garbled(part),
            ]
            changes = pl.concat(one["record", "column", "value", "reason"] for one in found)
            return changes.unique(["record", "column"], keep="first")

        return work.members.map(slips)


def _differing(members: Table, columns: list[str]) -> Table:
    """The filled cells of each column of a cluster that is not the same in all of its members."""
    cluster, by_name = members["cluster"].rle_id().to_numpy(), cells_of(members)
    follows, names = np.diff(cluster, prepend=-1) == 0, pl.Enum(list(by_name))

    def of_column(name: str) -> Table:
        texts, differs = by_name[name], np.zeros(members.height, bool)
        differs[cluster[follows & texts.ne_missing(texts.shift()).to_numpy()]] = name in columns
        found = members["record", "source", "cluster"].with_columns(text=texts)
        return found.filter((texts != "") & pl.Series(differs[cluster])).with_columns(
            column=pl.lit(name)
        )

    return pl.concat(map(of_column, by_name), rechunk=True).cast({"column": names})


def _spellings(cells: Table) -> Table:
    """The first cell with each spelling, in order of group."""
    cells = cells.with_columns(
        group=pl.col("cluster").cast(pl.UInt64) * 2**32 + pl.col("column").to_physical(),
        folded=pl.col("text").str.to_lowercase(),
    )
    firsts, which = distinct((cells["folded"].hash() ^ cells["group"].hash()).to_numpy())
    return cells.gather(firsts).with_columns(votes=np.bincount(which)).sort("group")


def _is_in_a_run(value: pl.Expr) -> pl.Expr:
    return value.eq_missing(value.shift()) | value.eq_missing(value.shift(-1))


def _rare(suspects: Table, counts: Stored) -> Table:
    """Those whose wrong word is rare enough in its column to be a slip for the right one."""
    wrong, right = counted(counts, *((suspects[n], suspects["column"]) for n in ("word", "word2")))
    long = pl.col("word2").str.len_chars() >= SHORTEST_WITHOUT_MAJORITY
    outvoted = (pl.col("votes2") > 1) | (long & (right >= LEAST_KNOWN))
    alone = (wrong == 1) & ~pl.col("variant")
    return suspects.filter(outvoted, alone | (wrong * TIMES_RARER <= right))


def _no_rarer_there(moves: Table, counts: Stored) -> Table:
    """Nothing moves in a record that has a value which is commoner where it is."""
    away, home = counted(counts, *((moves["word"], moves[n]) for n in ("away", "column")))
    return moves.filter(~pl.col("record").is_in(moves["record"].filter(away > home).implode()))
