"""The kinds of plugin that work on finished clusters."""

from collections.abc import Sequence

import polars as pl

from pipeline.flow.rows import Rows, Table
from pipeline.protocols.plugin import Plugin
from pipeline.protocols.work import Work
from pipeline.values import Convention


class Mender(Plugin):
    """Finds errors in the user's cells, from the evidence of their clusters."""

    kind = "mender"

    def mend(self, work: Work) -> Rows:
        """From `work.members`, each wrong cell once: `record`, `column`, `value` and `reason`."""
        raise NotImplementedError


class Rule(Plugin):
    """Gives a cluster one value for a column: in a golden record, or as a query's aggregate."""

    kind = "rule"

    needs_cells = True
    """Whether it looks at the members' other columns. In a wide table they are slow to pass on."""

    convention: Convention | None = None
    """How the column that `reads` names writes its dates or amounts. It is set before `merge`."""

    def reads(self, column: str) -> str | None:
        """The column whose dates or amounts it needs in order to merge this one, if any."""
        return None

    def pick(self, values: list[str]) -> str:
        """From the filled cells of one cluster, its value."""
        raise NotImplementedError

    def preferences(self, members: Table) -> Sequence[pl.Expr | pl.Series]:
        """Where members differ: the greatest first one wins, then the second, and so on."""
        raise NotImplementedError

    def merge(self, members: Table) -> Table:
        """Each `cluster`'s `value`, and the `record` that it is from, if any.

        The members have `cluster`, `record`, `source`, `cells` (all of the user's columns) and
        `value`, which is null where it is blank. The two numbers are labels within the batch.
        A tie goes to the least `record`: for a golden record, the cluster's most typical member.
        A cluster with no value may be left out.
        """
        own = members["cluster", "record", "value"]
        if self.defines("pick"):
            filled = own.drop_nulls().group_by("cluster", maintain_order=True).agg("value")
            picks = pl.Series(
                [self.pick(values) for values in filled["value"].to_list()], dtype=pl.String
            )
            holders = own.group_by("cluster", "value").min()
            return filled.with_columns(value=picks).join(holders, ["cluster", "value"], how="left")
        filled = own.drop_nulls("value")
        if not filled["cluster"].is_sorted():
            filled = filled.sort("cluster", maintain_order=True)
        cluster, value = pl.col("cluster"), pl.col("value")
        changes = filled.filter(cluster == cluster.shift(), value != value.shift())
        disputed = cluster.is_in(changes["cluster"].implode())
        rivals = members.gather(
            members.select((disputed & value.is_not_null()).arg_true()).to_series()
        )
        keys = rivals.select(**{str(n): key for n, key in enumerate(self.preferences(rivals))})
        ranked = (
            rivals[own.columns]
            .hstack(keys)
            .sort(
                "cluster",
                *keys.columns,
                "record",
                descending=[False, *[True] * keys.width, False],
                nulls_last=True,
            )
        )
        return pl.concat([filled.filter(~disputed), ranked[own.columns]]).filter(
            cluster.ne_missing(cluster.shift())
        )
