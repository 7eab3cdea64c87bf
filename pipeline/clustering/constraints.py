"""Must-link and cannot-link constraints, whatever their source, and clusters that obey them.

Every cannot-link is a label on a record: a `rule`, a `group` and a `value`. Two records clash if
they have the same rule and group but different values. A rule such as "never if the birth dates
differ" has one group, and the dates are its values. A clean source, or a pair that must stay apart,
is a group in which each record is its own value.

A must-link is a link whose score is above 1. A verdict holds against any label. A rule's must-link
yields to labels, but goes before every score of the comparator.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.api import (
    PAIR,
    TOLERANCE,
    Array,
    Clusters,
    Rows,
    Stored,
    Table,
    Work,
    indices,
    places,
    runs,
)
from pipeline.clustering.decisions import Decision, as_table, decided_records
from pipeline.clustering.members import named

BY_VERDICT, BY_RULE = 3.0, 2.0  # the scores of must-links
VERDICT, CLEAN_SOURCES, DIFFERENCE = "a verdict", "clean sources", "a decisive difference"
MEMBERS_HELD_AGAINST_ALL = 30
LABELS = {"record": pl.UInt32, "rule": pl.String, "group": pl.UInt64, "value": pl.UInt64}
CLASHES = {"left": pl.UInt32, "right": pl.UInt32, "overruled": pl.String, "by": pl.String}

Differences = Callable[[Table], Table]  # as `Comparator.differences` gives
Values = dict[tuple[str, int], set[int]]  # those that a cluster has, by rule and group


@dataclass(frozen=True)
class Constraints:
    decisions: Sequence[Decision] = ()
    rules: Stored | None = None
    """By `record`: a `rule`, a hashed `value` and, for a must-link, the `leader` that shares it."""

    differences: Differences | None = None

    def __bool__(self) -> bool:
        return bool(self.decisions or self.rules or self.differences)

    def records(self, work: Work) -> list[Rows]:
        """Return each `record` that a verdict or a rule is about, perhaps several times."""
        decided = decided_records(self.decisions).to_frame()
        return [work.load([decided]), *([self.rules.select("record")] if self.rules else [])]

    def must_links(self, work: Work) -> list[Rows]:
        """Return enough pairs, as `left` and `right`, to connect all that must be linked."""
        links: list[Rows] = [work.load([as_table(self.decisions).filter("same").drop("same")])]
        if self.rules:
            links.append(self.rules.map(_to_leaders))
        return links

    def labels(self, records: pl.Series) -> Table:
        """Return the cannot-links that verdicts and rules put on these records."""
        labels = _each_pair_apart(as_table(self.decisions).filter(~pl.col("same")), VERDICT)
        if labels.height:
            labels = labels.filter(pl.col("record").is_in(records.implode()))
        if not self.rules:
            return labels
        ruled = self.rules.find(records).filter(pl.col("leader").is_null())
        return pl.concat([labels, _as_labels(ruled.with_columns(group=0))])

    def between(self, one: Sequence[int], other: Sequence[int]) -> str | None:
        """Return a verdict's or a rule's cannot-link between two sets of records, if any."""
        values = _values(self.labels(pl.Series([*one, *other], dtype=pl.UInt32)))
        sides: list[Values] = [defaultdict(set), defaultdict(set)]
        for side, records in zip(sides, (one, other), strict=True):
            for record in records:
                _add(side, values[record])
        return _clashing_rule(*sides)

    def enforce(self, batch: Clusters, clusters: Table, links: Table) -> tuple[Table, Table]:
        """Split those of the batch's `clusters` in which labels clash.

        Such a cluster is built again from its must-links and from `links`, strongest first.
        Returns each `record` with its `cluster`, and the constraints that were overruled.
        """
        sources = batch.rivals.with_columns(
            rule=pl.lit(CLEAN_SOURCES), group=pl.col("rival").hash(), value="record"
        )
        labels = pl.concat([self.labels(clusters["record"]), _as_labels(sources)])
        if self.differences:
            decisive = _decisive_pairs(clusters, batch.pairs, self.differences)
            labels = pl.concat([labels, _each_pair_apart(decisive, DIFFERENCE)])
        if labels.is_empty():
            return clusters, Table(schema=CLASHES)
        values = labels.join(clusters, on="record").unique(["cluster", "rule", "group", "value"])
        clashing = values.filter(pl.struct("cluster", "rule", "group").is_duplicated())
        if clashing.is_empty():
            return clusters, Table(schema=CLASHES)

        members = clusters.join(clashing, on="cluster", how="semi")["record", "cluster"]
        strong = links.filter(pl.col("score") >= batch.threshold - TOLERANCE)
        strong = strong.select("left", "right", "score", rule=pl.lit(""))
        all_links = pl.concat([self.must_links_among(members["record"]), strong])
        labels = labels.join(members, on="record", how="semi")
        new_clusters, clashes = _rebuilt(members, all_links, labels)
        cluster = pl.col("record").replace_strict(new_clusters, default=pl.col("cluster"))
        return named(clusters.with_columns(cluster=cluster)), Table(clashes, CLASHES, orient="row")

    def must_links_among(self, records: pl.Series) -> Table:
        """Return every pair, since a group's leader may be kept from the rest of it."""
        same = as_table(self.decisions).filter("same")
        links = same.select("left", "right", score=BY_VERDICT, rule=pl.lit(VERDICT))
        if not self.rules:
            return links
        ruled = self.rules.find(records).drop_nulls("leader")
        pairs = ruled.join(ruled, on=["rule", "leader"]).rename(
            {"record": "left", "record_right": "right"}
        )
        pairs = pairs.filter(pl.col("left") < pl.col("right")).with_columns(score=BY_RULE)
        return pl.concat([links, pairs[links.columns]])


def _to_leaders(rules: Table) -> Table:
    return rules.select(left="leader", right="record").filter(pl.col("left") < pl.col("right"))


def _as_labels(table: Table) -> Table:
    return table.select(pl.col(name).cast(dtype) for name, dtype in LABELS.items())


def _each_pair_apart(pairs: Table, rule: str) -> Table:
    group = pl.col("left").cast(pl.UInt64) * 2**32 + pl.col("right")
    return pl.concat(
        _as_labels(pairs.with_columns(record=end, rule=pl.lit(rule), group=group, value=end))
        for end in ("left", "right")
    )


def _decisive_pairs(clusters: Table, scores: Table, differences: Differences) -> Table:
    """Return the pairs within clusters that have a decisive difference.

    Pairs that were never scored count too, or a sparse record could bridge two people. In a large
    cluster, those are only the pairs of its first members.
    """
    clusters = clusters.sort("record")
    left, right = (
        clusters["cluster"].gather(places(clusters["record"], scores[end]), null_on_oob=True)
        for end in PAIR
    )
    ordered = np.sort(_packed(clusters["cluster"], clusters["record"]))
    starts, members = runs(ordered >> 32), ordered.astype(np.uint32)
    sizes, rows = np.diff(starts), np.arange(len(members))
    inner = places(pl.Series(members[starts[:-1]]), left.filter(left == right))
    lacks_scores = 2 * np.bincount(inner, minlength=len(sizes)) < sizes * (sizes - 1)
    is_first = rows - starts[:-1].repeat(sizes) < MEMBERS_HELD_AGAINST_ALL
    ends = np.where(is_first & lacks_scores.repeat(sizes), starts[1:].repeat(sizes), rows + 1)
    pairs = pl.Series(_packed(members.repeat(ends - rows - 1), members[indices(rows + 1, ends)]))

    scored = pl.Series(_packed(scores["left"], scores["right"]))
    unscored = pairs.to_numpy()[places(scored, pairs) == len(scored)]
    ends_of_unscored = Table({"left": unscored >> 32, "right": unscored & 2**32 - 1})
    weak = scores[PAIR].filter((left == right) & (scores["score"] < 0.5))
    suspects = pl.concat([ends_of_unscored.cast(pl.UInt32), weak])
    return suspects.filter(differences(suspects)["decisive"])


def _packed(high: Array | pl.Series, low: Array | pl.Series) -> Array:
    """Return two columns of record numbers as one, which sorts as both would."""
    packed: Array = np.asarray(high, np.uint64) << 32 | np.asarray(low, np.uint64)
    return packed


def _rebuilt(
    members: Table, links: Table, labels: Table
) -> tuple[dict[int, int], list[tuple[int, int, str, str]]]:
    """Run Kruskal's algorithm, skipping each link that would join two clashing clusters."""
    old_cluster = dict(members.rows())
    groups = {record: [record] for record in old_cluster}
    values = _values(labels)  # A group's values are kept under its first record.

    clashes, listed = [], set()
    links = links.filter(pl.col("left").is_in(list(old_cluster)))
    for left, right, score, rule in links.sort(-pl.col("score"), "left", "right", "rule").rows():
        if old_cluster[left] != old_cluster.get(right) or groups[left] is groups[right]:
            continue
        smaller, larger = sorted((groups[left], groups[right]), key=len)
        against = _clashing_rule(values[smaller[0]], values[larger[0]])
        if against and score == BY_VERDICT:
            clashes.append((left, right, against, VERDICT))
        elif against:
            if (
                score == BY_RULE
                and (key := (rule, frozenset((smaller[0], larger[0])))) not in listed
            ):
                listed.add(key)
                clashes.append((left, right, rule, against))
            continue
        _add(values[larger[0]], values.pop(smaller[0]))
        larger += smaller
        groups.update(dict.fromkeys(smaller, larger))
    return {record: group[0] for record, group in groups.items()}, clashes


def _values(labels: Table) -> defaultdict[int, Values]:
    values: defaultdict[int, Values] = defaultdict(lambda: defaultdict(set))
    for record, rule, group, value in labels.rows():
        values[record][rule, group].add(value)
    return values


def _add(values: Values, more: Values) -> None:
    for label, own in more.items():
        values[label] |= own


def _clashing_rule(one: Values, other: Values) -> str | None:
    """Return a rule that keeps two clusters apart.

    A verdict may have put two values in one cluster, which then takes records with either.
    """
    shared = (label for label in one if label in other)
    return min((label[0] for label in shared if one[label].isdisjoint(other[label])), default=None)
