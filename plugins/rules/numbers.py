"""Survivorship rules for amounts and dates. Cells that can be parsed beat those that cannot."""

import math
import statistics

import polars as pl

from pipeline.api import Table, as_number

from .reading import ReadingRule

VALUE = pl.col("value")


class Greatest(ReadingRule):
    """The greatest amount or the latest date, or else the last text."""

    name = "greatest"
    descending = False

    def preferences(self, members: Table) -> list[pl.Expr]:
        self.convention_of(members["value"]).check_order(members["value"])
        plain = pl.lit(self.plain(members["value"]))
        # Long whole numbers differ in digits that a float does not have.
        keys = as_number(plain), plain.cast(pl.Int128, strict=False), plain, VALUE
        return [key.rank("dense", descending=self.descending) for key in keys]


class Least(Greatest):
    """The least amount or the earliest date, or else the first text."""

    name = "least"
    descending = True


class Computed(ReadingRule):
    """The base of the rules that compute a new number from the members' numbers."""

    @classmethod
    def sample(cls, table: Table) -> Table:
        """Replace the test table's streets and phones by numbers, since the rule refuses text."""
        return table.with_columns(pl.col("street", "phone").str.extract("([0-9]+)"))

    def of(self, numbers: list[float]) -> float:
        raise NotImplementedError

    def merge(self, members: Table) -> Table:
        self.convention_of(members["value"]).check_numbers(members["value"])
        number = as_number(pl.lit(self.plain(members["value"])))
        numbers = members.select("cluster", value=number).drop_nulls()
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
