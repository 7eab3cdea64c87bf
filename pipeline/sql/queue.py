"""What a query needs before it compares anything: the candidates of each record, and a queue."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from pipeline.api import Convention, Mistake, Table, Work, as_number, in_sample
from pipeline.clustering.components import components
from pipeline.clustering.decisions import Decision, same_pairs
from pipeline.protocols.outcomes import Outcome, Saved
from pipeline.records.conventions import notes_on_dates, settle_conventions
from pipeline.records.names import filled_columns
from pipeline.reidentification.search import reidentify_previous
from pipeline.sql.conditions import combined, foretold, rarest
from pipeline.sql.reading import Reader
from pipeline.sql.statement import tests
from pipeline.workspace.previous_run import PreviousRun

SAMPLE = 5_000


@dataclass(frozen=True)
class Conventions(Outcome):
    by_column: dict[str, Convention]


def conventions(
    work: Work, columns: list[str], day_first: bool | None, decimal_comma: bool | None
) -> Conventions:
    found = settle_conventions(work, columns, day_first, decimal_comma)
    return Conventions(found, notes=notes_on_dates(work, found.values()))


def washed(work: Work, previous: PreviousRun | None) -> Saved:
    """As candidates, just enough pairs to join each entity of an earlier result."""
    if previous is None:
        raise Mistake("MATCHER washed needs a result. Run Wash first, or name one with --previous.")
    found = reidentify_previous(work, previous, judge=None)
    known = work.save(found.map(lambda part: part.select("record", was="entity").drop_nulls()))
    if known.size < work.size:
        raise Mistake(f"{previous.location.parent} lacks some of these records. Wash them first.")

    def stars(part: Table) -> Table:
        pairs = part.select(left=pl.min("record").over("was"), right="record")
        return pairs.filter(pl.col("left") != pl.col("right"))

    return Saved(work.index(work.group(stars, known.by("was")), key="left"))


def adjacent(work: Work) -> Saved:
    """Each candidate pair under each `record` that it has."""

    def both_ways(pairs: Table) -> Table:
        return pl.concat(pairs.with_columns(record=end) for end in ("left", "right"))

    return Saved(work.index(work.candidates.map(both_ways)))


def blocks(work: Work, decisions: Sequence[Decision]) -> Saved:
    """No entity reaches beyond the records that chains of candidates and `same` verdicts join."""
    pairs, same = work.candidates.select("right"), same_pairs(decisions)
    if same.height:
        pairs = work.index(pairs, work.load([same]), key="left")
    return Saved(components(work, pairs))


def seeds(work: Work, reader: Reader, blocks: Saved) -> Saved:
    """Each `record` of the blocks that may hold an answer, and whether it is a `seed`."""
    statement = reader.statement
    header = {name: work.header[name] for name in statement.columns}
    reader.check_literals()
    names = {test: str(number) for number, test in enumerate(tests(statement.having))}

    def foretell(records: Table) -> Table:
        cells = filled_columns(records, header)
        reader.check(cells)
        read = functools.cache(lambda column: reader.read(column, cells[column]))
        block = blocks.rows.get("cluster", records["record"]).fill_null(records["record"])
        flags = {
            names[test]: foretold(test, lambda one: read(one.column), reader) for test in names
        }
        return records.select("record", block=block, **flags)

    def by_block(flags: Table) -> Table:
        return flags.group_by("block").agg(pl.col(name).any() for name in names.values())

    def promising(flags: Table) -> Table:
        return by_block(flags).filter(combined(statement.having, lambda test: pl.col(names[test])))

    flags = work.save(work.records.map(foretell), key="record")
    totals = flags.total(**{name: pl.col(name) for name in names.values()}) if names else {}
    telling = rarest(statement.having, {test: totals[names[test]] for test in names})
    seed = pl.any_horizontal(names[test] for test in telling) if telling else pl.lit(True)
    kept = work.save(
        work.group(promising, flags.map(by_block).by_range("block", work.size)), key="block"
    )
    found = flags.map(lambda part: part.filter(kept.has(part["block"])).select("record", seed=seed))
    return Saved(work.save(found, key="record"))


def queue(work: Work, reader: Reader, seeds: Saved) -> Saved:
    """Those records, by the `number` or else the `text` that they have in the order's column."""
    (_, column), descending, _ = reader.statement.order[0]
    records, header = work.records, work.header
    place = (pl.col("number") * (-1 if descending else 1)).fill_null(float("inf"))

    def with_values(part: Table) -> Table:
        cells = filled_columns(records.find(part["record"]), header)[str(column)]
        text = reader.read(str(column), cells).plain
        return part.with_columns(text=text).with_columns(number=as_number(pl.col("text")))

    def in_order(part: Table) -> Table:
        return part.sort(
            "number", "text", "record", descending=[descending, descending, False], nulls_last=True
        )

    rows, chosen = seeds.rows, in_sample(pl.col("record"), SAMPLE, work.size)
    sample = work.collect(rows.map(lambda part: with_values(part.filter(chosen)).select(place)))
    return Saved(
        work.save(work.group(in_order, rows.map(with_values).by_sample(place, sample.to_series())))
    )
