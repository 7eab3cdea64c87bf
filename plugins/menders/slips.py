"""Mending slips of the hand, and nothing that could be a real difference."""

import re

import polars as pl
from pydantic import Field

from pipeline.api import Mender, Rows, Settings, Stored, Table, Work, cells_of, filled_cells

from .suspects import misplaced, mistyped, respaced, words

# A slip is this much rarer in its column than the right spelling, or else stands alone.
TIMES_RARER = 20
# Where the cluster is evenly divided, the rest of the column has to decide.
LEAST_KNOWN, SHORTEST_WITHOUT_MAJORITY = 5, 5
WORD = re.compile(r"\b((?:[^\W\d_]|[\u0300-\u036f])+)")


class SlipSettings(Settings):
    certainty: float = Field(default=0.9, ge=0, le=1)
    """A cluster corrects nothing if a record's confidence or its pairs' mean score is lower."""


class Slips(Mender):
    """Mends typos, split or joined words, and values in the wrong column."""

    name = "slips"
    settings: SlipSettings

    def mend(self, work: Work) -> Rows:
        sure = (pl.col("size") > 1) & (pl.col("certainty") >= self.settings.certainty)
        columns, used = work.columns, pl.col("column").is_in(work.used_columns)

        def suspects(part: Table) -> Table:
            members = part["record", "source", "cluster", "cells"].filter(
                part.select(sure).to_series()
            )
            cells = filled_cells(members.with_columns(record=pl.int_range(pl.len())))
            cells = cells.filter(used).with_columns(folded=pl.col("text").str.to_lowercase())
            cells = cells.with_columns(members.drop("cells").gather(cells["record"]))
            group = pl.col("cluster") * len(columns) + pl.col("column").to_physical()
            cells = cells.with_columns(group=group, spelling=pl.col("folded").hash() ^ group.hash())
            cells = cells.with_columns(votes=pl.len().over("spelling"))
            disputed = cells.filter(pl.col("votes") < pl.len().over("group"))
            found = misplaced(cells), respaced(disputed), mistyped(disputed)
            return pl.concat(found, how="diagonal")

        counts = _word_counts(work)

        def confirm(part: Table) -> Table:
            def count(word: str, column: str = "column") -> pl.Series:
                return counts.get("len", part.select(_key(word, column)).to_series()).fill_null(1)

            wrong, right = count("wrong"), count("right")
            long = pl.col("right").str.len_chars() >= SHORTEST_WITHOUT_MAJORITY
            outvoted = (pl.col("votes") > 1) | (long & (right >= LEAST_KNOWN))
            misspelled = outvoted & ((wrong == 1) | (wrong * TIMES_RARER <= right))
            content = part["record"].filter(count("moved", "away") > count("moved"))
            at_home = pl.col("record").is_in(content.implode())
            likely = pl.when(pl.col("wrong").is_null()).then(~at_home).otherwise(misspelled)
            return _one_for_each_cell(part.filter(likely))

        return work.members.map(suspects).map(confirm)


def _key(word: str, column: str = "column") -> pl.Expr:
    key = (pl.col(word).hash() ^ pl.col(column).to_physical()).cast(pl.UInt64) // 2
    return pl.when(pl.col(word).is_not_null()).then(key)


def _word_counts(work: Work) -> Stored:
    """How often each repeated word stands in each column of the whole table."""

    def count(part: Table) -> Table:
        counts = []
        for number, cells in enumerate(cells_of(part).values()):
            texts = cells.filter(cells != "").to_frame("text").group_by("text").len()
            found = words(texts["text"].str.to_lowercase())
            key = (found["word"].hash() ^ number) // 2
            counts.append(Table({"key": key, "len": texts["len"].gather(found["row"])}))
        return pl.concat(counts).group_by("key").sum()

    def total(part: Table) -> Table:
        return part.group_by("key").sum().filter(pl.col("len") > 1)

    side = work.records.select("cells").map(count).by_range("key", 2**63)
    return work.save(work.group(total, side), key="key")


def _one_for_each_cell(found: Table) -> Table:
    """A cell may have several typos. Of any other kind of slip, only one is believed."""
    mended: dict[tuple[int, str], tuple[str, str]] = {}
    columns = "record", "column", "text", "value", "reason", "written", "corrected"
    for record, column, text, value, reason, written, corrected in found[columns].rows():
        before, why = mended.get((record, column), (text, reason))
        if value is None and why == reason:
            pieces = [corrected if one == written else one for one in WORD.split(before)]
            mended[record, column] = "".join(pieces), reason
        else:
            mended.setdefault((record, column), (value, reason))
    schema = {"record": pl.UInt32, **dict.fromkeys(("column", "value", "reason"), pl.String)}
    return Table([(*cell, *change) for cell, change in mended.items()], schema, orient="row")
