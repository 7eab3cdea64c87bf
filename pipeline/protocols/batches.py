"""The batches that plugins receive. Records and tokens are looked up only when asked for."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl

from pipeline.flow.rows import Table
from pipeline.flow.stored import Stored


class Token(str):
    """A token's text, which also knows its column and how often it occurs in the whole input."""

    column: str
    frequency: int


class Match(NamedTuple):
    """Two aligned tokens of a pair of records. One is None if the other has no partner."""

    left: Token | None
    right: Token | None
    weight: float
    credit: float  # from 0 to 1


def token_lists(tokens: Table) -> defaultdict[int, list[Token]]:
    """Group tokens by record, for plugins that work on one record at a time."""
    lists = defaultdict(list)
    for record, text, column, frequency in tokens["record", "text", "column", "frequency"].rows():
        token = Token(text)
        token.column, token.frequency = column, frequency
        lists[record].append(token)
    return lists


@dataclass(frozen=True)
class _Batch:
    table: Table
    all_records: Stored
    all_tokens: Stored

    @property
    def members(self) -> pl.Series:
        raise NotImplementedError

    @cached_property
    def records(self) -> Table:
        """`record`, `source` and `cells` of the batch's records, in order."""
        return self.all_records.select("source", "cells").find(self.members)

    @cached_property
    def tokens(self) -> Table:
        """`record`, `column`, `text` and `frequency` of their tokens, in order."""
        return self.all_tokens.find(self.members)


class Pairs(_Batch):
    """Candidate pairs. `table` has `left` and `right`."""

    @property
    def members(self) -> pl.Series:
        return pl.concat([self.table["left"], self.table["right"]])


@dataclass(frozen=True)
class LookUp(Pairs):
    """Pairs of a table's record, on the `left`, with one that is looked up in it.

    They are in order of `right`. Those records have greater numbers than any candidate of theirs.
    """

    sought_records: Table
    sought_tokens: Table

    @cached_property
    def records(self) -> Table:
        known = self.all_records.select("source", "cells").find(self.table["left"])
        return pl.concat([known, self.sought_records[known.columns]])

    @cached_property
    def tokens(self) -> Table:
        known = self.all_tokens.find(self.table["left"])
        return pl.concat([known, self.sought_tokens[known.columns]])


@dataclass(frozen=True)
class Clusters(_Batch):
    """Whole clusters. `table` has `record` and `cluster`, in order of record."""

    pairs: Table
    """`left`, `right`, `score` and `cluster` of every scored pair inside a cluster, in order."""

    round: int
    threshold: float
    clean_sources: bool

    @property
    def members(self) -> pl.Series:
        return self.table["record"]

    @cached_property
    def rivals(self) -> Table:
        """Cannot-link constraints: `record`s with the same `rival` must stay apart."""
        if not self.clean_sources:
            return Table(schema={"record": pl.UInt32, "rival": pl.String})
        sources = self.all_records.get("source", self.members)
        return Table({"record": self.members, "rival": sources})
