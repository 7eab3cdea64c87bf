"""Explain: why a record is in its cluster, or why two records are together or apart."""

from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from pipeline.api import TOLERANCE, Comparator, Match, Mistake, Pairs, Stored, Table, Work
from pipeline.clustering.constraints import BY_RULE, BY_VERDICT, Constraints, Differences
from pipeline.clustering.members import final_cluster
from pipeline.clustering.paths import strongest_path
from pipeline.records.names import find_named, record_name

MEMBERS_SEARCHED, MEMBERS_SHOWN, MISSES_SHOWN = 100, 20, 3


@dataclass(frozen=True)
class Findings:
    names: list[str]  # of the two records whose tokens are matched, if there are two
    reasons: list[str]
    matches: list[Match]


def explain(
    work: Work,
    comparator: Comparator,
    differences: Differences | None,
    constraints: Constraints,
    ids: str | list[str],
    threshold: float,
) -> Findings:
    """Explain the one or two records that `ids` names, as a list or separated by a comma."""
    records = _listed(work, ids) if isinstance(ids, list) else _separated(work, ids)
    explainer = _Explainer(work, differences, constraints, threshold)
    if len(records) == 2:
        reasons = explainer.about_pair(*records)
    else:
        reasons, partners = explainer.about_record(records[0])
        if not partners:
            return Findings([], reasons, [])
        records.append(partners[0])
    matches = comparator.align(Pairs(_pair(*records), work.records, work.tokens))
    return Findings(_names(work, sorted(records)), reasons, matches)


@dataclass(frozen=True)
class _Explainer:
    work: Work
    differences: Differences | None
    constraints: Constraints
    threshold: float

    def about_pair(self, one: int, other: int) -> list[str]:
        together = self._home(one) == self._home(other)
        names = _names(self.work, [one, other])
        reasons = [f"{names[0]!r} and {names[1]!r} are {'together' if together else 'apart'}."]
        reasons += self._evidence(one, other)
        if together:
            reasons.append(f"The strongest path is {self._path(one, other)}.")
        return reasons

    def about_record(self, record: int) -> tuple[list[str], list[int]]:
        """Return the reasons, and the record's links or nearest misses, the strongest first."""
        work, members = self.work, self._members(record)
        scored = _partners(work, work.scores, record).sort(-pl.col("score"), "partner")
        reasons = [self._membership(record, members), *self._verdicts(record)]
        if len(members) == 1:
            misses = scored["partner"].head(MISSES_SHOWN).to_list()
            misses = misses or _partners(work, work.candidates, record)["partner"].sort().to_list()
            return reasons + self._misses(record, misses[:MISSES_SHOWN]), misses
        is_member = pl.col("partner").is_in(members)
        links, outside = scored.filter(is_member), scored.filter(~is_member)
        if links.height:
            partner, score = links["partner", "score"].row(0)
            reasons.append(
                f"Its strongest link is to {_names(work, [partner])[0]!r}. "
                f"Their score is {score:.3f}, and the threshold is {self.threshold:g}."
            )
        else:
            reasons.append("It was scored against no other member.")
        # A pair that was good enough to link and was not linked needs a reason too.
        refused = outside.filter(pl.col("score") >= self.threshold - TOLERANCE)["partner"]
        if len(refused):
            reasons += self._misses(record, refused.head(MISSES_SHOWN).to_list())
        return reasons, links["partner"].to_list()

    def _membership(self, record: int, members: list[int]) -> str:
        if len(members) == 1:
            return f"{_names(self.work, members)[0]!r} is alone in its cluster."
        name, *shown = _names(self.work, [record, *members[:MEMBERS_SHOWN]])
        listed = ", ".join(map(repr, shown))
        if len(members) > MEMBERS_SHOWN:
            listed += f" and {len(members) - MEMBERS_SHOWN:,} more"
        return f"{name!r} is in the cluster {shown[0]!r}, of {len(members):,} records: {listed}."

    def _verdicts(self, record: int) -> list[str]:
        return [
            f"A verdict says that it is {'the same as' if same else 'different from'} "
            f"{_names(self.work, [right if left == record else left])[0]!r}."
            for left, right, same in self.constraints.decisions
            if record in (left, right)
        ]

    def _misses(self, record: int, others: list[int]) -> list[str]:
        if not others:
            return ["It was never a candidate: the blocker paired it with no other record."]
        return [
            f"It is apart from {name!r}. {' '.join(self._evidence(record, other))}"
            for other, name in zip(others, _names(self.work, others), strict=True)
        ]

    def _evidence(self, one: int, other: int) -> list[str]:
        """Say what speaks for or against a pair: a verdict, its score, and what rules it out."""
        work, pair, reasons = self.work, _pair(one, other), []
        verdict = next(
            (same for *ends, same in self.constraints.decisions if {*ends} == {one, other}), None
        )
        needs_reason = self._home(one) != self._home(other) and verdict is None
        rule = needs_reason and self.constraints.between(*map(self._members, (one, other)))
        scored, proposed = (
            rows.find(pair["left"]).join(pair, on=["left", "right"])
            for rows in (work.scores, work.candidates)
        )
        if verdict is not None:
            reasons.append(
                f"A verdict says that they are {'the same' if verdict else 'different'}."
            )
        if scored.height:
            score = scored["score"].item()
            reasons.append(f"Their score is {score:.3f}, and the threshold is {self.threshold:g}.")
            if "changed" in scored.columns and scored["changed"].item():
                reasons.append("What the answers taught moved it across the threshold.")
            if needs_reason and not rule and score >= self.threshold - TOLERANCE:
                reasons.append(
                    "The closure, the judge or a verdict on others kept their clusters apart."
                )
        elif proposed.height:
            reasons.append("They were candidates, but too distant for the comparator to score.")
        else:
            reasons.append("They were never candidates: the blocker did not pair them.")
        if rule:
            reasons.append(f"Their clusters are kept apart by {rule}.")
        if self.differences and needs_reason:
            reasons += self._differences(self.differences, one, other)
        if work.clean_sources and work.records.get("source", _series(one, other)).n_unique() == 1:
            reasons.append("They are from one source, which is said to hold no entity twice.")
        return reasons

    def _differences(self, differences: Differences, one: int, other: int) -> list[str]:
        """Say what speaks against the pair or, failing that, against their two clusters."""
        if reason := differences(_pair(one, other))["reason"].item():
            return [f"They {reason}."]
        ones, others = (
            _series(*dict.fromkeys([record, *self._members(record)])).head(MEMBERS_SEARCHED)
            for record in (one, other)
        )
        across = ones.to_frame("left").join(others.to_frame("right"), how="cross")
        across = across.sort("left", "right")
        decisive = across.hstack(differences(across)).filter("decisive")
        if decisive.is_empty():
            return []
        left, right, reason = decisive["left", "right", "reason"].row(0)
        names = _names(self.work, [left, right])
        return [f"{names[0]!r} and {names[1]!r}, of their two clusters, {reason}."]

    def _home(self, record: int) -> int:
        return int(final_cluster(self.work.clusters, _series(record)).item())

    def _members(self, record: int) -> list[int]:
        """Return the record's cluster in the order of links.csv. The first gives it its name."""
        work, wanted = self.work, (pl.col("cluster") == self._home(record)) & pl.col("settled")
        members = work.collect(work.clusters.map(lambda part: part.filter(wanted)))["record"]
        found = work.records.select("line", "has_id").find(_series(record, *members))
        rank = pl.when("has_id").then("record").otherwise("line")
        return found.sort(rank, "record")["record"].to_list()

    def _path(self, one: int, other: int) -> str:
        work, clusters, home = self.work, self.work.clusters, self._home(one)

        def inner(scores: Table) -> Table:
            left, right = (
                final_cluster(clusters, scores[end]) == home for end in ("left", "right")
            )
            return scores.filter(left & right)["left", "right", "score"]

        forced = self.constraints.must_links_among(_series(*self._members(one)))
        forced = forced.sort("score")["left", "right", "score"]
        links = [*work.collect(work.scores.map(inner)).rows(), *forced.rows()]
        # Rounded, so that no detour is made for a trifle.
        path = strongest_path([(a, b, round(score, 2)) for a, b, score in links], one, other)
        scores = {frozenset(ends): score for *ends, score in links}
        steps = [scores[frozenset(step)] for step in pairwise(path)]
        words = {BY_VERDICT: "verdict", BY_RULE: "rule"}
        labels = ["", *(f" -{words.get(step, format(step, '.3f'))}- " for step in steps)]
        return "".join(f"{a}{name!r}" for a, name in zip(labels, _names(work, path), strict=False))


def _separated(work: Work, ids: str) -> list[int]:
    """An id may hold a comma, so each comma is tried, and then the whole text as one id."""
    cuts = [[ids[:at], ids[at + 1 :]] for at, mark in enumerate(ids) if mark == ","]
    found = find_named(work, [ids, *(name for cut in cuts for name in cut)])
    for one, other in cuts:
        if one in found and other in found and found[one] != found[other]:
            return [found[one], found[other]]
    if ids in found:
        return [found[ids]]
    if ids.endswith(","):  # which says that the text before it is one id
        return _listed(work, [ids[:-1]])
    return _listed(work, cuts[0] if len(cuts) == 1 else [ids])


def _listed(work: Work, ids: list[str]) -> list[int]:
    found = find_named(work, ids)
    if unknown := [name for name in ids if name not in found]:
        raise Mistake(f"There is no record {unknown[0]!r}. Name records as links.csv does.")
    records = [found[name] for name in ids]
    if len(set(records)) < len(records):
        raise Mistake("Name one record, or two different ones.")
    return records


def _partners(work: Work, pairs: Stored, record: int) -> Table:
    """Return the pairs that have this record, with the other one as `partner`."""
    left, right = pl.col("left"), pl.col("right")
    found = work.collect(pairs.map(lambda part: part.filter((left == record) | (right == record))))
    return found.with_columns(partner=pl.when(left == record).then(right).otherwise(left))


def _series(*records: int) -> pl.Series:
    return pl.Series(records, dtype=pl.UInt32)


def _pair(one: int, other: int) -> Table:
    return Table({"left": _series(min(one, other)), "right": _series(max(one, other))})


def _names(work: Work, records: list[int]) -> list[str]:
    found = work.records.select("source", "id").find(_series(*records))
    names = dict(found.select("record", record_name(work.has_several_sources)).rows())
    return [names[record] for record in records]
