"""Explain: why two records are together or apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from pipeline.api import TOLERANCE, Comparator, Match, Mistake, Pairs, Table, Work
from pipeline.clustering.constraints import FORCED, Differences, strongest_path
from pipeline.clustering.decisions import Decision
from pipeline.clustering.members import final_cluster
from pipeline.records.names import find_named, record_name

MEMBERS_SEARCHED = 100


@dataclass(frozen=True)
class Explanation:
    names: list[str]
    reasons: list[str]
    matches: list[Match]


def explain(
    work: Work,
    comparator: Comparator,
    differences: Differences | None,
    decisions: Sequence[Decision],
    ids: str,
    threshold: float,
) -> Explanation:
    one, other = _two_records(work, ids)
    ends = pl.Series([one, other], dtype=pl.UInt32)
    pair = Table({"left": ends.sort()[:1], "right": ends.sort()[1:]})
    homes, names = final_cluster(work.clusters, ends), _names(work, [one, other])
    verdict = next((same for *about, same in decisions if {*about} == {one, other}), None)
    scored, proposed = (
        rows.find(pair["left"]).join(pair, on=["left", "right"])
        for rows in (work.scores, work.candidates)
    )
    together = homes[0] == homes[1]

    reasons = [f"{names[0]!r} and {names[1]!r} are {'together' if together else 'apart'}."]
    if verdict is not None:
        reasons.append(f"A verdict says that they are {'the same' if verdict else 'different'}.")
    if scored.height:
        score = scored["score"].item()
        reasons.append(f"Their score is {score:.3f}, and the threshold is {threshold:g}.")
        if not together and verdict is None and score >= threshold - TOLERANCE:
            reasons.append(
                "The closure, the judge or a verdict on others kept their clusters apart."
            )
    elif proposed.height:
        reasons.append("They were candidates, but too distant for the comparator to score.")
    else:
        reasons.append("They were never candidates: the blocker did not pair them.")
    if differences and not together and verdict is None:
        reasons += _differences(work, differences, pair, homes)
    if work.clean_sources and work.records.get("source", ends).n_unique() == 1:
        reasons.append("They are from one source, which is said to hold no entity twice.")
    if together:
        forced = [(left, right, FORCED) for left, right, same in decisions if same]
        reasons.append(f"The strongest path is {_path(work, homes[0], one, other, forced)}.")

    matches = comparator.align(Pairs(pair, work.records, work.tokens))
    return Explanation(names[:: 1 if one < other else -1], reasons, matches)


def _differences(work: Work, differences: Differences, pair: Table, homes: pl.Series) -> list[str]:
    """What speaks against the pair or, failing that, what decides against their two clusters."""
    if reason := differences(pair)["reason"].item():
        return [f"They {reason}."]
    wanted = pl.col("cluster").is_in(homes.implode()) & pl.col("settled")
    members = work.collect(work.clusters.map(lambda part: part.filter(wanted)))["record"]
    records = pl.concat([pair["left"], pair["right"], members]).unique(maintain_order=True)
    homes_of = final_cluster(work.clusters, records)
    one, other = (records.filter(homes_of == home).head(MEMBERS_SEARCHED) for home in homes)
    across = one.to_frame("left").join(other.to_frame("right"), how="cross").sort("left", "right")
    decisive = across.hstack(differences(across)).filter("decisive")
    if decisive.is_empty():
        return []
    left, right, reason = decisive["left", "right", "reason"].row(0)
    names = _names(work, [left, right])
    return [f"{names[0]!r} and {names[1]!r}, of their two clusters, {reason}."]


def _two_records(work: Work, ids: str) -> tuple[int, int]:
    """An id may hold a comma, so each comma is tried."""
    cuts = [(ids[:at], ids[at + 1 :]) for at, mark in enumerate(ids) if mark == ","]
    found = find_named(work, [name for cut in cuts for name in cut])
    for one, other in cuts:
        if one in found and other in found and found[one] != found[other]:
            return found[one], found[other]
    if len(cuts) == 1 and (unknown := [name for name in cuts[0] if name not in found]):
        raise Mistake(f"There is no record {unknown[0]!r}. Name records as links.csv does.")
    raise Mistake("Name two different records, as in --ids C01,C04.")


def _names(work: Work, records: list[int]) -> list[str]:
    found = work.records.select("source", "id").find(pl.Series(records, dtype=pl.UInt32))
    names = dict(found.select("record", record_name(work.has_several_sources)).rows())
    return [names[record] for record in records]


def _path(work: Work, home: int, one: int, other: int, forced: list[tuple[int, int, float]]) -> str:
    clusters = work.clusters

    def inner(scores: Table) -> Table:
        left, right = (final_cluster(clusters, scores[end]) == home for end in ("left", "right"))
        return scores.filter(left & right)["left", "right", "score"]

    links = [*work.collect(work.scores.map(inner)).rows(), *forced]
    # Rounded, so that no detour is made for a trifle.
    path = strongest_path([(a, b, round(score, 2)) for a, b, score in links], one, other)
    scores = {frozenset(ends): score for *ends, score in links}
    steps = [scores[frozenset(step)] for step in pairwise(path)]
    labels = ["", *(" -verdict- " if step == FORCED else f" -{step:.3f}- " for step in steps)]
    return "".join(f"{a}{name!r}" for a, name in zip(labels, _names(work, path), strict=False))
