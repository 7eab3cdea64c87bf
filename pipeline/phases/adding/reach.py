"""Reach: the only records whose entities, links and cleaning an addition can have changed.

The ordinary phases then run on those alone, and their rows are put among the saved result's. That
holds if records have only been appended, so that the old ones have the same numbers.
"""

from dataclasses import replace

import polars as pl

from pipeline.api import Table, Work
from pipeline.clustering.members import final_cluster
from pipeline.flow.patches import patched, rewritten
from pipeline.phases.cleaning.gather import Rated
from pipeline.phases.identity.changes import Changes, changes
from pipeline.phases.identity.entities import Entities
from pipeline.phases.identity.links import Links
from pipeline.protocols.outcomes import Saved


def reach(work: Work, entities: Entities) -> Saved:
    """Return the records of the clusters that are concerned, with all their columns.

    Those are the earlier `work.clusters` that are matched again as `work.scope`, have a score with
    a new record in `work.scores`, or might pass an id on, since a history in `entities` names them.
    """
    clusters, scope, pasts = work.clusters, work.scope, entities.pasts.select("history")
    assert scope is not None

    def their_clusters(records: pl.Series) -> Table:
        return final_cluster(clusters, records).to_frame("cluster")

    def named(part: Table) -> Table:
        versions = part.drop_nulls("history").select(pl.col("history").explode())
        return versions.unnest("history")[["entity"]].drop_nulls()

    def with_a_past(part: Table) -> Table:
        has_a_past = in_a_history.has(part["entity"]) | pasts.has(part["record"])
        return their_clusters(part["record"].filter(has_a_past & part["entity"].is_not_null()))

    def near_a_new_record(scores: Table) -> Table:
        return their_clusters(scores["left"].filter(scores["score"] > 0))

    def members(part: Table) -> Table:
        return part["record"].filter(part["settled"] & concerned.has(part["cluster"])).to_frame()

    in_a_history = work.save_keys("entity", pasts.map(named), end=entities.next_entity)
    concerned = work.save_keys(
        "cluster",
        scope.map(lambda part: their_clusters(part["record"])),
        work.scores.select("score").map(near_a_new_record),
        entities.rows.select("entity").map(with_a_past),
    )
    # A cluster is named after a record, which for a single one is all that there is of it.
    namesakes = concerned.map(lambda part: part.rename({"cluster": "record"}))
    wanted = work.in_ranges(namesakes, clusters.select("cluster", "settled").map(members))
    records = work.index(work.records.among(wanted))
    return Saved(records, status=f"{records.size:,} records")


def changes_within(work: Work, entities: Entities, earlier: Links) -> Changes:
    """No entity outside the reach has changed, but those count among the previous ones."""
    found = changes(work, entities, is_from_files=False)
    return replace(found, previous_entities=sum(earlier.sizes.values()))


def patch_entities(work: Work, earlier: Entities, new: Entities, reached: Saved) -> Entities:
    """`work` has the earlier records. Any departed one is among the `new` rows."""
    size = work.size

    def unchanged(part: Table) -> Table:
        return part.filter(pl.col("record") < size).select("record", "entity", was="entity")

    end = 1 + max(greatest for _, greatest in (*earlier.rows.bounds, *new.rows.bounds))
    old = earlier.rows.select("entity").map(unchanged)
    rows = rewritten(work, old, new.rows, reached.rows, end)
    return replace(new, rows=rows, pasts=work.save(new.pasts, "record"))


def patch_links(work: Work, earlier: Links, new: Links) -> Links:
    return replace(new, rows=rewritten(work, earlier.rows, new.rows, new.rows, work.size))


def patch_cleaned(work: Work, earlier: Saved, new: Saved) -> Saved:
    return Saved(patched(work, earlier.rows, new.rows, new.rows, work.size))


def patch_rates(work: Work, earlier: Rated, new: Rated, entities: Entities) -> Rated:
    stale = work.save_keys("cluster", entities.rows.map(entities_concerned), end=new.end)
    return replace(new, rows=rewritten(work, earlier.rows, new.rows, stale, new.end))


def entities_concerned(part: Table) -> Table:
    """Return as `cluster` each entity that some rows of `Entities` are in, or were."""
    return pl.concat([part["was"], part["entity"]]).drop_nulls().to_frame("cluster")
