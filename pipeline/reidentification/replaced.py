"""Keeps the ids of the result in `--out` when `--previous` names another result.

The previous result's ids come first. The replaced result's ids go to the remaining records.
"""

import polars as pl

from pipeline.api import Mistake, Stored, Table, Work
from pipeline.reidentification.inheritance import HISTORY
from pipeline.reidentification.search import EditJudge, OldRecords, reidentify
from pipeline.workspace.previous_run import PreviousRun

MOST_LOST = 0.9  # above this share of its records, the replaced result is about something else


def reidentify_replaced(
    work: Work, replaced: PreviousRun, previous: PreviousRun, reidentified: Stored, judge: EditJudge
) -> Stored:
    """Return the replaced result's rows with their `record`, `fingerprints` and `history`.

    `reidentified` is the result of `reidentify_previous`. If both results gave out an id
    independently, the previous one's meaning wins, and the id is dropped from these histories.
    """
    least_id = 0 if replaced.descends_from(previous) else previous.next_entity
    rows = work.save(replaced.rows())
    earlier = OldRecords(rows, replaced.columns, previous.salt, replaced.layouts, replaced.salts)
    found = work.save(reidentify(work, earlier, judge), key="row")
    _refuse_another_table(work, replaced, found, reidentified, least_id)

    def usable(part: Table) -> Table:
        history = HISTORY.list.filter(pl.element().struct.field("entity") >= least_id)
        return part.select("row", "record", "source", "fingerprints", history)

    return work.save(found.map(usable), key="row")


def _refuse_another_table(
    work: Work, replaced: PreviousRun, found: Stored, reidentified: Stored, least_id: int
) -> None:
    """Refuse a run in which nearly all of the replaced result's records lose their ids."""
    known = work.index(reidentified.map(lambda part: part["record", "row"].drop_nulls()))

    def losing(part: Table) -> Table:
        part = part.filter(pl.col("entity") < least_id)
        present = part.drop_nulls("record")
        return part.join(present.filter(known.has(present["record"])), on="row", how="anti")

    held = work.total(found, records=pl.col("entity").is_not_null())["records"]
    if work.save(found.map(losing)).size > MOST_LOST * held:
        raise Mistake(
            f"{replaced.location.parent} holds the entity ids of other records than --previous "
            "has, and this run would lose them.\n"
            f"Check --previous and --out. To give those ids up, delete {replaced.location}."
        )
