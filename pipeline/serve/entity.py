"""What the page of an entity says: its golden record, members, near misses and history."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import polars as pl

from pipeline.api import Table
from pipeline.serve.result import OpenResult, Record, as_series

MEMBERS_ON_A_PAGE, MOST_MISSES = 50, 5
LEAST_NEAR = 0.001  # Of records with lower scores, only the nearest is shown.


@dataclass(frozen=True)
class Link:
    """A reason to take a record for the same as its `partner`: a score, a verdict or a rule."""

    partner: Record
    score: float | None = None
    rule: str | None = None


@dataclass(frozen=True)
class Member:
    record: Record
    link: Link | None
    corrections: dict[str, tuple[str, str]]  # the new value of a column, and the reason


@dataclass(frozen=True)
class Miss:
    record: Record
    member: Record  # the one that it is closest to
    score: float


class EntityView:
    """One page of an entity's members, counted from 1, and all that is known of the entity."""

    def __init__(self, result: OpenResult, number: int, page: int = 1) -> None:
        self.result, self.number, self.all_members = result, number, result.members(number)
        self.pages = -(-len(self.all_members) // MEMBERS_ON_A_PAGE)
        self.page = max(1, min(page, self.pages))
        self._partners = result.partners(self.all_members)
        self._is_inside = pl.col("partner").is_in(as_series(self.all_members).implode())
        key = pl.Series([number], dtype=pl.UInt64)
        row = result.golden.rows.find(key).row(0, named=True)
        columns = [one for one in enumerate(result.golden.columns) if one[1] in result.header]
        self.certainty: float = result.rates.find(key)["certainty"].item()
        self.golden: dict[str, str] = {name: row[f"value {at}"] for at, name in columns}
        self.origins: dict[str, str] = {name: row[f"origin {at}"] for at, name in columns}

    def members(self) -> list[Member]:
        shown = self.all_members[(self.page - 1) * MEMBERS_ON_A_PAGE :][:MEMBERS_ON_A_PAGE]
        links = self._links(shown)
        records = self.result.records([*shown, *(partner for partner, _, _ in links.values())])
        reasons = {one: Link(records[to], score, rule) for one, (to, score, rule) in links.items()}
        corrections: dict[int, dict[str, tuple[str, str]]] = defaultdict(dict)
        found = self.result.corrections.find(as_series(shown))
        for record, column, new, reason in found["record", "column", "new", "reason"].rows():
            corrections[record][column] = new, reason
        return [Member(records[one], reasons.get(one), corrections[one]) for one in shown]

    def misses(self) -> list[Miss]:
        """Return the closest record of each of the nearest other entities."""
        outside = self._partners.filter(~self._is_inside)
        entities = pl.Series(self.result.entity_of[outside["partner"].to_numpy()])
        is_near = (pl.col("score") >= LEAST_NEAR) | (pl.int_range(pl.len()) == 0)
        rows = outside.filter(entities.is_first_distinct(), is_near).head(MOST_MISSES).rows()
        records = self.result.records(end for _, *ends in rows for end in ends)
        return [Miss(records[partner], records[own], score) for score, own, partner in rows]

    def changes(self) -> Table:
        """Return the lines of changes.csv that name the entity."""
        names_it = (pl.col("entity") == self.number) | (pl.col("previous") == self.number)
        return pl.concat(part.filter(names_it) for part in self.result.changes.tables())

    def earlier_entities(self) -> Counter[int]:
        """Count the members that have been in each other entity, in any earlier run."""
        histories = self.result.entities.pasts.get("history", as_series(self.all_members))
        each = ({one["entity"] for one in history or []} for history in histories.to_list())
        return Counter(entity for own in each for entity in own - {self.number})

    def _links(self, shown: list[int]) -> dict[int, tuple[int, float | None, str | None]]:
        """Return what holds each record: a verdict, or else a rule, or else its best score."""
        is_shown = pl.col("record").is_in(as_series(shown).implode())
        best = self._partners.filter(self._is_inside, is_shown).unique("record", keep="first")
        links: dict[int, tuple[int, float | None, str | None]]
        links = {record: (partner, score, None) for score, record, partner in best.rows()}
        if rules := self.result.rules:
            ruled = rules.find(as_series(self.all_members)).drop_nulls("leader")
            pairs = ruled.filter(is_shown).join(ruled, on=["rule", "leader"], maintain_order="left")
            pairs = pairs.filter(pl.col("record") != pl.col("record_right"))
            for record, partner, rule in pairs["record", "record_right", "rule"].rows():
                links[record] = partner, None, rule
        for pair in (pair for pair, same in self.result.verdicts.items() if same):
            links |= {one: (other, None, None) for one, other in (pair, pair[::-1]) if one in shown}
        return links
