"""Constrain: the values that the user's rules go by."""

import functools
from collections.abc import Sequence

import polars as pl

from pipeline.api import Constraint, Rows, Stored, Table, Work
from pipeline.clustering.constraints import Constraints, Differences
from pipeline.clustering.decisions import Decision
from pipeline.protocols.outcomes import Saved

# A value may join ten times as many records as its rule's median value does, within these limits.
TIMES_THE_MEDIAN, ALWAYS_PLAUSIBLE, NEVER_PLAUSIBLE, LARGEST_SHARE = 10, 10, 1_000, 0.1
VALUES_NAMED = 10
NO_LEADER = pl.lit(None, pl.UInt32)


def constrain(work: Work, plugins: Sequence[Constraint]) -> Saved:
    """Return the rows of `Constraints.rules`, with a note on each value that is left out."""
    labels: list[Rows] = []
    warnings: list[str] = []
    for plugin in plugins:
        if plugin.defines("cannot_link"):
            labels.append(plugin.cannot_link(work).map(lambda part: _hashed(part, NO_LEADER)))
        if plugin.defines("must_link"):
            shared = work.save(work.group(_with_groups, plugin.must_link(work).by("rule", "value")))
            is_plausible = pl.col("records") <= _largest_group(work, shared)
            labels.append(shared.map(functools.partial(_joining, is_plausible)))
            warnings += _left_out(work, shared, is_plausible)
    return Saved(work.index(*labels), warnings=warnings)


def constraints(
    decisions: Sequence[Decision], rules: Saved | None, differences: Differences | None = None
) -> Constraints:
    return Constraints(decisions, rules.rows if rules else None, differences)


def _hashed(values: Table, leader: pl.Expr) -> Table:
    record, value = pl.col("record").cast(pl.UInt32), pl.col("value").cast(pl.String).hash()
    return values.drop_nulls("value").select(record, "rule", value, leader=leader.cast(pl.UInt32))


def _with_groups(values: Table) -> Table:
    """Add how many `records` share each value, and the least of them as their `leader`."""
    group = "rule", "value"
    values = values.drop_nulls("value")
    return values.with_columns(records=pl.len().over(group), leader=pl.min("record").over(group))


def _joining(is_plausible: pl.Expr, shared: Table) -> Table:
    return _hashed(shared.filter(is_plausible, pl.col("records") > 1), pl.col("leader"))


def _leaders(shared: Table) -> Table:
    return shared.filter(pl.col("record") == pl.col("leader"))


def _largest_group(work: Work, shared: Stored) -> pl.Expr:
    """Return, for each row's rule, the most records that one value may join."""
    by_part = shared.map(lambda part: _leaders(part).group_by("rule", "records").len())
    counts = work.collect(by_part).sort("records")
    is_upper_half = 2 * pl.col("len").cum_sum() >= pl.sum("len")
    medians = counts.group_by("rule").agg(pl.col("records").filter(is_upper_half).first())
    most = min(NEVER_PLAUSIBLE, max(ALWAYS_PLAUSIBLE, int(LARGEST_SHARE * work.size)))
    limits = {rule: min(TIMES_THE_MEDIAN * median, most) for rule, median in medians.rows()}
    return pl.col("rule").replace_strict(limits, default=most, return_dtype=pl.UInt32)


def _left_out(work: Work, shared: Stored, is_plausible: pl.Expr) -> list[str]:
    crowded = work.collect(shared.map(lambda part: _leaders(part).filter(~is_plausible)))
    warnings = []
    for (rule,), values in crowded.sort("rule").group_by("rule", maintain_order=True):
        commonest = values.sort("records", "value", descending=[True, False]).head(VALUES_NAMED)
        listed = [f"{value!r} ({count:,})" for value, count in commonest["value", "records"].rows()]
        if values.height > VALUES_NAMED:
            listed.append(f"and {values.height - VALUES_NAMED:,} more")
        warnings.append(
            f"The rule {rule} left out these values, since too many records have them: "
            f"{', '.join(listed)}."
        )
    return warnings
