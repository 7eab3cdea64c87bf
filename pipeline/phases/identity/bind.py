"""Bind: the last round's clusters, joined and split until they obey verdicts and rules."""

from dataclasses import dataclass

import polars as pl

from pipeline.api import PAIR, Clusters, Table, Work
from pipeline.clustering.components import components
from pipeline.clustering.constraints import Constraints
from pipeline.clustering.members import final_cluster, final_clusters_of, over_whole_clusters
from pipeline.flow.numbering import group_sizes
from pipeline.protocols.outcomes import Saved
from pipeline.records.names import record_name

MOST_LISTED = 10_000
MEMBER = ["record", "cluster", "settled", "size"]


@dataclass(frozen=True)
class Bound(Saved):
    clashes: list[tuple[str, str, str, str]]  # two records' names, what was overruled, and by what


def bind(work: Work, constraints: Constraints, threshold: float) -> Bound:
    """Only the clusters that a verdict or a rule is about are built again."""
    clusters = work.clusters

    def their_clusters(part: Table) -> Table:
        return final_cluster(clusters, part["record"]).to_frame("cluster")

    concerned = work.save_keys(
        "cluster", *(one.map(their_clusters) for one in constraints.records(work))
    )

    def as_links(part: Table) -> Table:
        some = part.filter(part["settled"] & concerned.has(part["cluster"]))
        return some.select(left="cluster", right="record")

    def untouched(part: Table) -> Table:
        return part[MEMBER].filter(part["settled"] & ~concerned.has(part["cluster"]))

    def obey(batch: Clusters) -> Table:
        # Only the links that the closure has accepted may hold a rebuilt cluster together.
        left, right = final_clusters_of(clusters, batch.pairs)
        bound, clashes = constraints.enforce(batch, batch.table, batch.pairs.filter(left == right))
        sizes = group_sizes(bound["cluster"].to_numpy())
        bound = bound.select("record", "cluster", settled=True, size=sizes)
        return pl.concat([bound, clashes], how="diagonal")

    def members(part: Table) -> Table:
        return part[MEMBER].drop_nulls()

    def first_clashes(part: Table) -> Table:
        clashes = part["left", "right", "overruled", "by"].drop_nulls()
        return clashes.sort(pl.all()).head(MOST_LISTED)

    links = work.index(clusters.map(as_links), *constraints.must_links(work), key="left")
    joined = components(work, links, links.size)
    both = over_whole_clusters(work.with_rows(scope=joined), joined, threshold, obey)
    (bound,), (clashes,) = work.run_job(
        [(work.in_ranges(clusters.map(untouched), both.map(members)), "record")],
        [both.map(first_clashes)],
    )
    listed = first_clashes(clashes)
    records = work.find(work.records.select("source", "id"), pl.concat(listed[PAIR].get_columns()))
    names = dict(records.select("record", record_name(work.has_several_sources)).rows())
    return Bound(bound, [(names[left], names[right], *why) for left, right, *why in listed.rows()])
