"""The phases that prepare a query: each record's candidates, the seeds, and the queue."""

import functools

import polars as pl

from pipeline.api import Mistake, Table, Work, as_number, in_sample
from pipeline.clustering.components import components
from pipeline.clustering.constraints import Constraints
from pipeline.protocols.outcomes import Saved
from pipeline.records.names import filled_columns
from pipeline.reidentification.search import reidentify_previous
from pipeline.sql.conditions import combined, may_pass, most_selective
from pipeline.sql.reading import Reader
from pipeline.sql.statement import predicates
from pipeline.workspace.previous_run import PreviousRun

SAMPLE = 5_000


def washed(work: Work, previous: PreviousRun | None) -> Saved:
    """Return just enough candidate pairs to connect each entity of the previous run."""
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
    """Index the candidate pairs by `record`. Each pair is listed under both of its records."""

    def both_ways(pairs: Table) -> Table:
        return pl.concat(pairs.with_columns(record=end) for end in ("left", "right"))

    return Saved(work.index(work.candidates.map(both_ways)))


def blocks(work: Work, constraints: Constraints) -> Saved:
    """Find the components of candidates and must-links. No entity spans two of them."""
    pairs = work.candidates.select("right")
    if constraints:
        links = pairs.map(lambda part: part["left", "right"])
        pairs = work.index(links, *constraints.must_links(work), key="left")
    return Saved(components(work, pairs, pairs.size))


def seeds(work: Work, reader: Reader, blocks: Saved) -> Saved:
    """Return each `record` of the blocks that may hold an answer, and whether it is a `seed`."""
    statement = reader.statement
    header = {name: work.header[name] for name in statement.columns}
    reader.check_literals()
    names = {test: str(number) for number, test in enumerate(predicates(statement.having))}

    def flag_records(records: Table) -> Table:
        cells = filled_columns(records, header)
        reader.check(cells)
        read = functools.cache(lambda column: reader.read(column, cells[column]))
        block = blocks.rows.get("cluster", records["record"]).fill_null(records["record"])
        flags = {names[t]: may_pass(t, lambda one: read(one.column), reader) for t in names}
        return records.select("record", block=block, **flags)

    def by_block(flags: Table) -> Table:
        return flags.group_by("block").agg(pl.col(name).any() for name in names.values())

    def promising(flags: Table) -> Table:
        return by_block(flags).filter(combined(statement.having, lambda test: pl.col(names[test])))

    flags = work.save(work.records.map(flag_records), key="record")
    totals = work.total(flags, **{name: pl.col(name) for name in names.values()}) if names else {}
    required = most_selective(statement.having, {test: totals[names[test]] for test in names})
    seed = pl.any_horizontal(names[test] for test in required) if required else pl.lit(True)
    by_range = flags.map(by_block).by_range("block", work.size)
    kept = work.save(work.group(promising, by_range), key="block")
    found = flags.map(lambda part: part.filter(kept.has(part["block"])).select("record", seed=seed))
    return Saved(work.save(found, key="record"))


def queue(work: Work, reader: Reader, seeds: Saved) -> Saved:
    """Sort the records of `seeds` by the first ORDER BY column: by `number`, then by `text`."""
    (_, column), descending, _ = reader.statement.order[0]
    records, header = work.records, work.header
    rank = (pl.col("number") * (-1 if descending else 1)).fill_null(float("inf"))

    def with_values(part: Table) -> Table:
        cells = filled_columns(records.find(part["record"]), header)[str(column)]
        text = reader.read(str(column), cells).plain
        return part.with_columns(text=text).with_columns(number=as_number(pl.col("text")))

    def in_order(part: Table) -> Table:
        directions = [descending, descending, False]
        return part.sort("number", "text", "record", descending=directions, nulls_last=True)

    rows, chosen = seeds.rows, in_sample(pl.col("record"), SAMPLE, work.size)
    sample = work.collect(rows.map(lambda part: with_values(part.filter(chosen)).select(rank)))
    side = rows.map(with_values).by_sample(rank, sample.to_series())
    return Saved(work.save(work.group(in_order, side)))
