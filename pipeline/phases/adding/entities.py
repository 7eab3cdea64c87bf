"""Follow, Regroup and Entities: lasting ids, worked out again only for the clusters that differ."""

import polars as pl

from pipeline.api import Table, Work
from pipeline.clustering.members import final_cluster
from pipeline.phases.adding.renumbering import Renumbering, as_set
from pipeline.phases.adding.rows import Amended
from pipeline.phases.adding.tokens import new_rows
from pipeline.phases.identity.entities import COLUMNS, Entities, inherited
from pipeline.protocols.outcomes import Saved
from pipeline.records.names import identifier
from pipeline.reidentification.search import EditJudge, OldRecords, reidentify
from pipeline.workspace.previous_run import REMEMBERED, PreviousRun

FOUND = {"row": pl.UInt32(), "record": pl.UInt32(), "source": pl.String(), **REMEMBERED}


def follow(
    work: Work,
    earlier: Work,
    entities: Entities,
    previous: PreviousRun,
    table: Amended,
    located: Saved,
    judge: EditJudge,
) -> Saved:
    """Return what `reidentify_previous` would, searching only where a number does not say it.

    Those are the records that are replaced or removed now, and those that left earlier.
    """
    renumbering, size, records = Renumbering.of(work, located), earlier.size, earlier.records
    identities = identifier(earlier)

    def as_found(part: Table) -> Table:
        present = part["record"].set(part["record"] >= size, None)
        part = part.with_columns(record=renumbering.new_numbers(present))
        return part.match_to_schema(FOUND, missing_columns="insert")

    def with_text(part: Table) -> Table:
        part = part.filter(pl.col("record").is_null()).drop("record")
        known = identities(records.find(part["row"])).rename({"record": "row"}).drop("name")
        both = part.join(known, on="row", how="left", maintain_order="left")
        return both.with_columns(pl.coalesce("source", "source_right")).drop("source_right")

    rows = entities.rows.numbered("row")
    followed = rows.map(as_found)
    if not renumbering and rows.size == size:
        return Saved(work.save(followed, key="row"))
    lost = work.save(followed.map(with_text))
    old = OldRecords(
        lost, previous.columns, previous.salt, previous.layouts, previous.other_salts, end=rows.size
    )
    among = new_rows(work, work.records, table.first_new)
    searched = reidentify(work, old, judge, among).map(lambda part: part[list(FOUND)])
    kept = followed.map(lambda part: part.drop_nulls("record"))
    return Saved(work.index(kept, searched, key="row", end=rows.size))


def regroup(work: Work, earlier: Saved, found: Saved, table: Amended, located: Saved) -> Saved:
    """Return each `record` whose cluster is not exactly one of the `earlier` clusters."""
    renumbering, clusters, before = Renumbering.of(work, located), work.clusters, earlier.rows

    def differing(part: Table) -> Table:
        row, record = part.drop_nulls()["row", "record"]
        old, new = final_cluster(before, row), final_cluster(clusters, record)
        sizes = before.get("size", old).fill_null(1), clusters.get("size", new).fill_null(1)
        has_moved = renumbering.new_numbers(old).ne_missing(new) | (sizes[0] != sizes[1])
        return new.filter(has_moved).to_frame("cluster")

    def joined(part: Table) -> Table:
        return final_cluster(clusters, part["record"]).to_frame("cluster")

    def members(part: Table) -> Table:
        return part.filter(changed.has(final_cluster(clusters, part["record"])))[["record"]]

    records = work.records.select("line")
    new = new_rows(work, records, table.first_new)
    changed = as_set(work, "cluster", found.rows.select("record").map(differing), new.map(joined))
    saved = as_set(work, "record", records.map(members))
    return Saved(saved, status=f"{changed.size:,} clusters changed")


def patch_entities(
    work: Work, previous: PreviousRun, found: Saved, regrouped: Saved, input_key: str
) -> Entities:
    """The regrouped records inherit ids as in any run, and the others keep theirs."""
    changed = regrouped.rows

    def is_open(part: Table) -> pl.Series:
        return part["record"].is_null() | changed.has(part["record"])

    def kept(part: Table) -> Table:
        same = part.filter(~is_open(part))
        return same.with_columns(was="entity", source=pl.lit(None, pl.String))[COLUMNS]

    unchanged = work.save(found.rows.map(kept))
    open_rows = work.save(found.rows.map(lambda part: part.filter(is_open(part))))
    return inherited(work, previous, open_rows, changed, unchanged, input_key)
