"""The kinds of plugin that work on finished clusters."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import polars as pl

from pipeline.flow.arrays import Array, runs
from pipeline.flow.rows import Rows, Table
from pipeline.flow.stored import Stored
from pipeline.protocols.plugin import Plugin
from pipeline.protocols.work import Work
from pipeline.values.conventions import Convention


class Mender(Plugin):
    """Finds errors in the user's cells, from the evidence of their clusters."""

    kind = "mender"

    by_cluster: ClassVar[bool] = False
    """Whether a cluster's corrections depend on no other cluster, and on no `confidence`.

    After new answers, only the clusters that have changed are then mended again.
    """

    def grade(self, certainty: pl.Series) -> pl.Series:
        """Return what `mend` makes of clusters' certainties. No other change in those counts."""
        return certainty

    def prepare(self, work: Work) -> Rows:
        """Return rows with an integer `key`, which `mend` can look up in `work.prepared`.

        It sees no clusters, so that its work is kept when they change.
        """
        raise NotImplementedError

    def extend(self, work: Work, added: Stored) -> Rows:
        """Like `prepare`, where `work.prepared` is what it gave before these records came."""
        return self.prepare(work)

    def mend(self, work: Work) -> Rows:
        """Find wrong cells in `work.members`. Return `record`, `column`, `value`, `reason`."""
        raise NotImplementedError


class Rule(Plugin):
    """A survivorship rule: it chooses a cluster's value, for a golden record or a query."""

    kind = "rule"

    needs_cells = True
    """Whether it looks at the members' other columns. In a wide table they are slow to pass on.

    If it does not, and `reads` no column, one batch may hold the values of several columns.
    """

    convention: Convention | None = None
    """How the column that `reads` names writes its dates or amounts. It is set before `merge`."""

    def reads(self, column: str) -> str | None:
        """Name the column whose dates or amounts are needed to merge this one, if any."""
        return None

    def pick(self, values: list[str]) -> str:
        """Choose a value from the filled cells of one cluster."""
        raise NotImplementedError

    def preferences(self, members: Table) -> Sequence[pl.Expr | pl.Series]:
        """Return sort keys for members. The greatest first key wins, then the second."""
        raise NotImplementedError

    def merge(self, members: Table) -> Table:
        """Return each `cluster`'s `value`, and the `record` that it is from, if any.

        The members have `cluster`, `record`, `source`, `cells` (all of the user's columns) and
        `value`, which is null where it is blank. The two numbers are labels within the batch.
        A tie goes to the least `record`: for a golden record, the cluster's most typical member.
        A cluster with no value may be left out.
        """
        own = members["cluster", "record", "value"]
        if self.defines("pick"):
            filled = own.drop_nulls().group_by("cluster", maintain_order=True).agg("value")
            picks = pl.Series(map(self.pick, filled["value"].to_list()), dtype=pl.String)
            holders = own.group_by("cluster", "value").min()
            return filled.with_columns(value=picks).join(holders, ["cluster", "value"], how="left")
        rows = np.flatnonzero(own["value"].is_not_null().to_numpy())
        clusters = own["cluster"].to_numpy()
        if not own["cluster"].is_sorted():
            rows = rows[np.argsort(clusters[rows], kind="stable")]
        starts, values = runs(clusters[rows]), own["value"].hash().to_numpy()[rows]
        changes = np.cumsum(values != np.roll(values, 1), dtype=np.uint32)
        is_disputed = changes[starts[:-1]] != changes[starts[1:] - 1]
        agreed = own.gather(rows[starts[:-1][~is_disputed]])
        if not is_disputed.any():
            return agreed
        candidates = members.gather(rows[is_disputed.repeat(np.diff(starts))])
        given = {str(n): key for n, key in enumerate(self.preferences(candidates))}
        keys = candidates.select(**given, earliest=-pl.col("record").cast(pl.Int64))
        best = _greatest_of_each(candidates["cluster"].to_numpy(), [*map(_as_numbers, keys)])
        return pl.concat([agreed, candidates[own.columns].gather(best)])


def _as_numbers(key: pl.Series) -> Array:
    """Return numbers that are in the same order as the key's values, with null as the least."""
    is_plain = (key.dtype in (pl.Boolean, pl.UInt32, pl.Int64)) and not key.has_nulls()
    return (key if is_plain else key.rank("dense").fill_null(0)).to_numpy()


def _greatest_of_each(clusters: Array, keys: Sequence[Array]) -> Array:
    """Return the row of each run of `clusters` that has the greatest first key, and so on."""
    rows = np.arange(len(clusters))
    for key in keys:
        starts, values = runs(clusters[rows]), key[rows]
        rows = rows[values == np.maximum.reduceat(values, starts[:-1]).repeat(np.diff(starts))]
    first: Array = rows[runs(clusters[rows])[:-1]]
    return first
