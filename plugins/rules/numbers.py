"""Rules for amounts. Cells that are no numbers give way to those that are."""

import math
import statistics

import polars as pl

from pipeline.api import Rule, Table, as_number, check_sortable

VALUE = pl.col("value")


class Greatest(Rule):
    """The greatest number, or else the last text."""

    name = "greatest"

    def preferences(self, members: Table) -> list[pl.Expr]:
        check_sortable(members["value"])
        return [as_number(VALUE), VALUE]


class Least(Rule):
    """The least number, or else the first text."""

    name = "least"

    def preferences(self, members: Table) -> list[pl.Expr]:
        check_sortable(members["value"])
        return [-as_number(VALUE), VALUE.rank("dense", descending=True)]


class Computed(Rule):
    def of(self, numbers: list[float]) -> float:
        raise NotImplementedError

    def merge(self, members: Table) -> Table:
        numbers = members.select("cluster", as_number(VALUE).alias("value")).drop_nulls()
        lists = numbers.group_by("cluster", maintain_order=True).agg(VALUE)
        # To 15 digits, so that the mean of 0.1 and 0.2 is 0.15.
        texts = [f"{self.of(one):.15g}" for one in lists["value"].to_list()]
        return lists.with_columns(
            value=pl.Series(texts, dtype=pl.String), record=pl.lit(None, pl.UInt32)
        )


class Mean(Computed):
    """The mean of the numbers."""

    name = "mean"

    def of(self, numbers: list[float]) -> float:
        return statistics.fmean(numbers)


class Median(Computed):
    """The middle one of the numbers, or the mean of the middle two."""

    name = "median"

    def of(self, numbers: list[float]) -> float:
        return statistics.median(numbers)


class Sum(Computed):
    """The sum of the numbers."""

    name = "sum"

    def of(self, numbers: list[float]) -> float:
        return math.fsum(numbers)
