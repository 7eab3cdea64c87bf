"""Weigh: how many links depend on each column, measured by scoring a sample without it."""

from collections import defaultdict
from dataclasses import dataclass, replace

import polars as pl

from pipeline.api import PAIR, TOLERANCE, Comparator, Stored, Table, Work
from pipeline.flow.flow import Engine
from pipeline.phases.matching.edits import CLOSEST
from pipeline.protocols.outcomes import Outcome

MOST_COLUMNS = 60
MOST_PARTNERS = 50  # of one record, so that a giant block does not fill the sample
# The sample is scored once for each column, so it is smaller for more columns and longer records.
TOKENS_SCORED, FEWEST_PAIRS, MOST_PAIRS = 200_000, 300, 4_000


@dataclass(frozen=True)
class Weight:
    """What changes in the sample if some columns, which are compared as one, are left blank."""

    columns: list[str]
    lost: int  # links that fall below the threshold
    gained: int  # other pairs that reach it


@dataclass(frozen=True)
class Weights(Outcome):
    pairs: int  # in the sample
    links: int  # those that reach the threshold with all columns
    weights: list[Weight]


def weigh(work: Work, comparator: Comparator, threshold: float, driver: Engine) -> Weights:
    """Score a sample of `work.scores` with all columns, and again with each one left blank.

    The comparator keeps its model. The `driver` runs the many small jobs on the sample, which a
    cluster would be slow to start.
    """
    groups = defaultdict(list)
    for name in work.used_columns:
        groups[work.tokenized_as.get(name, name)].append(name)
    if len(groups) < 2 or not work.scores.size:
        return Weights(0, 0, [])
    weighed = list(groups.items())[:MOST_COLUMNS]
    affordable = TOKENS_SCORED * work.size // (work.tokens.size * (len(weighed) + 1))
    pairs = _sample(work, min(max(affordable, FEWEST_PAIRS), MOST_PAIRS))
    if pairs.is_empty():
        return Weights(0, 0, [])
    ends = pl.concat(pairs[PAIR].get_columns())
    records, tokens, around = work.together(
        lambda: work.find(work.records, ends),
        lambda: work.find(work.tokens, ends),
        lambda: _among(work, ends),
    )
    excerpt = _Excerpt(**vars(replace(work, engine=driver, fixed_parts=1)), whole_size=work.size)

    def keyed(table: Table) -> Stored:
        return excerpt.load([table], key="record")

    def links(records: Table, tokens: Table) -> pl.Series:
        some = excerpt.with_rows(records=keyed(records), tokens=keyed(tokens))
        return _scores(some, comparator, pairs, around, tokens["record"]) >= threshold - TOLERANCE

    before, weights = links(records, tokens), []
    for column, names in weighed:
        after = links(_blanked(records, names), tokens.filter(pl.col("column") != column))
        weights.append(Weight(names, int((before & ~after).sum()), int((after & ~before).sum())))
    return Weights(pairs.height, int(before.sum()), weights)


def same_weights(work: Work, earlier: Weights) -> Weights:
    """The columns' weights follow from the model, which an addition does not change."""
    return earlier


@dataclass(frozen=True)
class _Excerpt(Work):
    """A few of the records. They keep their numbers, and tokens are as rare as in the whole."""

    whole_size: int = 0

    @property
    def size(self) -> int:
        return self.whole_size


def _sample(work: Work, wanted: int) -> Table:
    """Return the scored pairs whose `left` record is among the first of the table's sample."""
    drawn = work.sample(2 * wanted * work.size // work.scores.size + 1)
    pairs = _scored_pairs(work, drawn, pl.col("right").is_not_null())
    turns = drawn.to_frame("left").with_row_index("turn")
    return pairs.join(turns, on="left").sort("turn", "right").drop("turn").head(wanted)


def _among(work: Work, records: pl.Series) -> Table:
    """Return the pairs between these records, since a score may depend on a pair's rivals."""
    return _scored_pairs(work, records, pl.col("right").is_in(records.implode()))


def _scored_pairs(work: Work, lefts: pl.Series, is_wanted: pl.Expr) -> Table:
    def chosen(part: Table) -> Table:
        return part.filter(is_wanted).filter(pl.col("right").rank().over("left") <= MOST_PARTNERS)

    listed = work.load([lefts.to_frame("left")])
    found = work.collect(work.scores.select("right").among(listed).map(chosen)).sort(PAIR)
    return found.with_columns(closeness=pl.lit(CLOSEST, pl.UInt8))


def _blanked(records: Table, names: list[str]) -> Table:
    blanks = (pl.lit("").alias(name) for name in names)
    return records.with_columns(
        cells=records["cells"].struct.unnest().with_columns(blanks).to_struct()
    )


def _scores(
    work: Work, comparator: Comparator, pairs: Table, around: Table, tokenized: pl.Series
) -> pl.Series:
    """Score the pairs. One that is skipped, or has a record with no tokens left, gets -1."""
    has_tokens = pl.all_horizontal(pl.col(PAIR).is_in(tokenized.unique().implode()))
    possible, around = pairs.filter(has_tokens), around.filter(has_tokens)
    if possible.is_empty():
        return pl.repeat(-1.0, pairs.height, eager=True)
    if comparator.defines("prepare"):
        work = work.with_rows(prepared=work.save(comparator.prepare(work), key="record"))

    def touching(records: pl.Series) -> Table:
        return around.filter(pl.any_horizontal(pl.col(PAIR).is_in(records.implode())))

    scored = possible.select(*PAIR, score=comparator.on_demand(work, touching)(possible))
    found = pairs.join(scored, on=PAIR, how="left", maintain_order="left")
    return found["score"].fill_nan(None).fill_null(-1)
