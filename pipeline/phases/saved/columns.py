"""Matches the columns of a new file to those of a table that has been read already."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from pipeline.api import Mistake, Table, Work, cells_of, suggest
from pipeline.protocols.outcomes import InputTable, Outcome
from pipeline.reading.columns import Vocabulary, same_by_name, same_by_values, words_of

RECORDS_SAMPLED = 1_000
LEAST_FOUND = 0.2  # the share of a new column's words that a known one must have


@dataclass(frozen=True)
class Correspondence(Outcome):
    same: dict[str, str]  # the table's name for each new column that it has
    wholes: dict[str, str]  # a column of either that is part of one of the other, as `first` is


def correspond(
    work: Work, new: InputTable, file: str, same_columns: Mapping[str, str | None]
) -> Correspondence:
    """Match columns by the setting, then by name, and then by their values."""
    table = work.table
    for name in (*same_columns, *filter(None, same_columns.values())):
        if name not in (every := [*table.header, *table.aliases, *new.header]):
            raise Mistake(f"There is no column {name!r}. {suggest(name, every)}")
    same = by_name(table, new.columns, same_columns)
    unmatched = [name for name in new.columns if name not in {*same, *same_columns}]
    free = [name for name in table.columns if name not in {*same.values(), *same_columns}]
    found, wholes = _by_values(work, new, unmatched, free) if unmatched and free else ({}, {})
    same |= found
    if new.rows.size and not wholes and {*same.values()}.isdisjoint(table.columns):
        raise Mistake(
            f"{file} shares no column with the records, which have {_listed(table.columns)}.\n"
            "Rename its columns, or match them with the setting same_columns."
        )
    matches = [f"{name!r} as {other!r}" for name, other in found.items()]
    matches += [f"{name!r} as a part of {whole!r}" for name, whole in wholes.items()]
    note = (
        f"By their values, the columns of {file} were matched: {', '.join(matches)}. "
        "The setting same_columns overrules that."
    )
    return Correspondence(same, wholes, notes=[*new.notes, *([note] if matches else [])])


def by_name(
    table: InputTable, names: list[str], same_columns: Mapping[str, str | None]
) -> dict[str, str]:
    """Map names to the table's columns, by what any of its files has called them."""
    own = {key: key for home, key in table.header.values() if home in ("cells", "carried")}
    reverse = {new: old for old, new in same_columns.items() if new and old in own}
    known = table.aliases | own | reverse
    asked = {name: same_columns.get(name, name) for name in names}
    asked |= {name: name for name in names if name in reverse}
    found = same_by_name(filter(None, asked.values()), known)
    same: dict[str, str] = {}
    for name, wanted in asked.items():
        if wanted in found and known[found[wanted]] not in same.values():
            same[name] = known[found[wanted]]
    return same


def _by_values(
    work: Work, new: InputTable, unmatched: list[str], free: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The table may be far larger than the file, so it is searched for the file's own words."""
    theirs = _vocabularies(new, unmatched)
    ours = _vocabularies(work.table, free)
    sought = pl.concat(one.hashes for one in theirs.values()).implode()

    def found_in(part: Table) -> Table:
        cells = cells_of(part)
        hashes = {name: words_of(cells[name].unique()).hash().to_frame("hash") for name in free}
        return pl.concat(
            some.filter(pl.col("hash").is_in(sought)).unique().with_columns(column=pl.lit(name))
            for name, some in hashes.items()
        )

    found = work.collect(work.records.select("cells").map(found_in)).unique().sort("hash")
    for name, known in ours.items():
        hashes = found.filter(column=name)["hash"]
        counts = (
            (one.hashes.is_in(hashes.implode()).sum(), len(one.hashes)) for one in theirs.values()
        )
        if not any(shared >= LEAST_FOUND * words > 0 for shared, words in counts):
            hashes = hashes.clear()
        # The sample's cells are scaled to the words that were found, to keep its variety.
        scale = len(hashes) / max(len(known.hashes), 1)
        cells = max(round(known.cells * scale), 1)
        ours[name] = Vocabulary(hashes, cells, round(cells * known.length))
    return same_by_values(theirs, ours)


def _vocabularies(table: InputTable, columns: list[str]) -> dict[str, Vocabulary]:
    sample = pl.Series(table.sample[:RECORDS_SAMPLED], dtype=pl.UInt32)
    cells = cells_of(table.rows.select("cells").find(sample))
    found = {name: Vocabulary() for name in columns}
    for name, vocabulary in found.items():
        vocabulary.add(cells[name])
    return found


def _listed(columns: list[str]) -> str:
    return ", ".join([*map(repr, columns[:10]), *["and more"] * (len(columns) > 10)])
