"""Listings: the report's golden records, corrections and verdicts, each within fixed bounds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.api import Stored, Table, Work, distinct
from pipeline.clustering.decisions import Decision, as_table
from pipeline.flow.rows import least_rows
from pipeline.phases.cleaning.golden import Golden
from pipeline.protocols.outcomes import Outcome, Saved
from pipeline.records.differences import Cell, cut, marked, shortened, usual_words
from pipeline.records.names import record_name

GOLDEN_RECORDS, GOLDEN_COLUMNS, GOLDEN_CELLS, GOLDEN_LENGTH = 1_000, 60, 12_000, 150_000
CORRECTIONS_SHOWN, VERDICTS_SHOWN = 50, 50
LONGEST_CELL = 160
BYTES_FOR_A_CHANGE = 24


@dataclass(frozen=True)
class GoldenRecords:
    columns: list[str]
    more_columns: int
    rows: list[tuple[int, str, list[str]]]  # the entity, its members' names and its values


@dataclass(frozen=True)
class ShownCorrection:
    record: str  # the first of those that had it
    times: int
    column: str
    old: Cell
    new: Cell
    reason: str


@dataclass(frozen=True)
class ShownVerdict:
    same: bool
    names: tuple[str, str]
    texts: tuple[Cell, Cell]


@dataclass(frozen=True)
class Listings(Outcome):
    golden: GoldenRecords
    corrections: list[ShownCorrection]
    verdicts: list[ShownVerdict]


def listings(
    work: Work, golden: Golden, corrections: Saved, decisions: Sequence[Decision]
) -> Listings:
    lists = work.together(
        lambda: _first_golden_records(work, golden),
        lambda: _common_corrections(work, corrections.rows),
        lambda: _shown_verdicts(work, decisions),
    )
    return Listings(*lists)


def _first_golden_records(work: Work, golden: Golden) -> GoldenRecords:
    """Return as many of the golden records as fit, from the first on."""
    header = work.header
    merged = [(n, name) for n, name in enumerate(golden.columns) if header[name][0] != "id"]
    columns = {f"value {number}": name for number, name in merged[:GOLDEN_COLUMNS]}
    listed = GoldenRecords([*columns.values()], len(merged) - len(columns), [])
    most, room = min(GOLDEN_RECORDS, GOLDEN_CELLS // len(columns)), GOLDEN_LENGTH
    first = golden.rows.select("members", *columns).leading(most).map(lambda part: part.head(most))
    for entity, *cells in work.collect(first).head(most).rows():
        members, *values = (cut(cell, LONGEST_CELL) for cell in cells)
        room -= len(members) + sum(map(len, values))
        if room < 0:
            break
        listed.rows.append((entity, members, values))
    return listed


def _common_corrections(work: Work, corrections: Stored) -> list[ShownCorrection]:
    """Return the commonest corrections, with the words that changed marked."""
    cell = ["record", "column"]

    def hashed(part: Table) -> Table:
        return part.select(*cell, change=pl.struct("column", "old", "new").hash(), times=1)

    def counted(some: Table) -> Table:
        """The rows are in order of record."""
        firsts, changes = distinct(some["change"].to_numpy())
        times = np.bincount(changes, some["times"].to_numpy()).astype(np.int64)
        return some.gather(firsts).with_columns(times=times)

    def commonest(some: Table) -> Table:
        return least_rows(counted(some), CORRECTIONS_SHOWN, -pl.col("times"), *cell)

    side = corrections.select("column", "old", "new").map(hashed).map(counted).by("change")
    by_change = work.group(
        commonest, side, parts=work.parts_for(BYTES_FOR_A_CHANGE * corrections.size)
    )
    found = commonest(work.collect(by_change))
    found = found.join(work.find(corrections, found["record"]), on=cell, maintain_order="left")
    rows = found["name", "times", "column", "old", "new", "reason"].rows()
    return [
        ShownCorrection(name, times, column, *_contrasted(old, new), reason)
        for name, times, column, old, new, reason in rows
    ]


def _shown_verdicts(work: Work, decisions: Sequence[Decision]) -> list[ShownVerdict]:
    """Return the first verdicts, each with the text of its two records."""
    shown = as_table(decisions[:VERDICTS_SHOWN])
    records = work.find(work.records, pl.concat([shown["left"], shown["right"]]))
    names, cells = names_and_cells(work, records)
    texts = {record: ", ".join(filter(None, row.values())) for record, row in cells.items()}
    return [
        ShownVerdict(same, (names[left], names[right]), _contrasted(texts[left], texts[right]))
        for left, right, same in shown.rows()
    ]


def names_and_cells(work: Work, records: Table) -> tuple[dict[int, str], dict[int, dict[str, str]]]:
    """Return the names of a few records, and their cells in the used columns."""
    names = dict(records.select("record", record_name(work.has_several_sources)).rows())
    rows, used = records["record", "cells"].rows(), work.used_columns
    return names, {record: {name: cells[name] for name in used} for record, cells in rows}


def _contrasted(one: str, other: str) -> tuple[Cell, Cell]:
    """Mark in each text the words that the other lacks."""
    shared = usual_words([one, other])
    return shortened(marked(one, shared), LONGEST_CELL), shortened(
        marked(other, shared), LONGEST_CELL
    )
