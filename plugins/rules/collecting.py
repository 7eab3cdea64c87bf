"""Survivorship rules that keep what any member of the cluster says."""

import polars as pl
from pydantic import Field

from pipeline.api import Rule, Settings, Table, says_yes

from .preferences import IS_REAL, VALUE, Agreement


class AnyMember(Agreement):
    """A yes if any member has one. Any value but a no, a false, a zero or filler is a yes."""

    name = "any"

    def preferences(self, members: Table) -> list[pl.Expr]:
        return [says_yes(VALUE), *super().preferences(members)]


class AllValuesSettings(Settings):
    separator: str = Field(default="; ", min_length=1)
    """What stands between the values. A cell that holds several is cut at it first."""


class AllValues(Rule):
    """Each different value once, those of the most typical member first."""

    name = "all-values"
    settings: AllValuesSettings

    def merge(self, members: Table) -> Table:
        separator = self.settings.separator
        values = (
            members.select("cluster", "record", VALUE.str.split(separator))
            .sort("cluster", "record")
            .explode("value")
            .with_columns(VALUE.str.strip_chars())
            .filter(VALUE != "")
            .filter(IS_REAL | ~IS_REAL.any().over("cluster"))
            .filter(pl.struct("cluster", VALUE.str.to_lowercase()).is_first_distinct())
        )
        record = pl.col("record")
        return values.group_by("cluster", maintain_order=True).agg(
            VALUE.str.join(separator), pl.when(record.n_unique() == 1).then(record.first())
        )
