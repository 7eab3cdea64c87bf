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


def reach(work: Work, earlier: Work, entities: Entities, redone: Saved) -> Saved:
    """Return the `record`, `line` and `has_id` of all members of the clusters that are concerned.

    Those have gained or lost a record, have a score among the `redone`, or might pass an id on.
    `entities` are those of the `earlier` result, and `work.scope` is what was matched again.
    """
    now, before, first_new, scope = work.clusters, earlier.clusters, earlier.size, work.scope
    assert scope is not None

    def both_clusters(records: pl.Series) -> Table:
        clusters = pl.concat([final_cluster(one, records) for one in (now, before)])
        return clusters.to_frame("cluster")

    def moved(part: Table) -> Table:
        records = part["record"]
        has_moved = final_cluster(now, records) != final_cluster(before, records)
        has_a_past = entities_with_pasts.has(part["entity"]) | pasts.has(records)
        return both_clusters(records.filter((has_moved | has_a_past) & (records < first_new)))

    def near_a_new_record(scores: Table) -> Table:
        near = scores.filter(pl.col("right") >= first_new, pl.col("score") > 0)
        return both_clusters(near["left"])

    def named(part: Table) -> Table:
        versions = part.drop_nulls("history").select(pl.col("history").explode())
        return versions.unnest("history")[["entity"]].drop_nulls()

    def members(part: Table) -> Table:
        return part.filter(concerned.has(final_cluster(now, part["record"])))

    pasts = entities.pasts.select("history")
    entities_with_pasts = work.save_keys("entity", pasts.map(named), end=entities.next_entity)
    concerned = work.save_keys(
        "cluster",
        scope.map(lambda part: both_clusters(part["record"])),
        entities.rows.select("entity").map(moved),
        redone.rows.map(near_a_new_record),
    )
    records = work.index(work.records.select("line", "has_id").map(members))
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
    return replace(new, rows=patched(work, earlier.rows, new.rows, new.rows, work.size))


def patch_cleaned(work: Work, earlier: Saved, new: Saved) -> Saved:
    return Saved(patched(work, earlier.rows, new.rows, new.rows, work.size))


def patch_rates(work: Work, earlier: Rated, new: Rated, entities: Entities) -> Rated:
    stale = work.save_keys("cluster", entities.rows.map(entities_concerned), end=new.end)
    return replace(new, rows=patched(work, earlier.rows, new.rows, stale, new.end))


def entities_concerned(part: Table) -> Table:
    """Return as `cluster` each entity that some rows of `Entities` are in, or were."""
    return pl.concat([part["was"], part["entity"]]).drop_nulls().to_frame("cluster")
