"""The ids of the result that a run replaces, where another one is its previous result.

The previous result's ids go first. The replaced one's serve for the records that are left.
"""

import polars as pl

from pipeline.api import Mistake, Stored, Table, Work
from pipeline.reidentification.inheritance import HISTORY
from pipeline.reidentification.search import Earlier, EditJudge, recognize
from pipeline.workspace.previous_run import PreviousRun

MOST_LOST = 0.9  # above this share of its records, the replaced result is about something else


def adds_to(replaced: PreviousRun, previous: PreviousRun) -> bool:
    """Whether the replaced result may know anything that the previous one does not."""
    return replaced.name != previous.name and not previous.descends_from(replaced)


def recognize_replaced(
    work: Work, replaced: PreviousRun, previous: PreviousRun, recognized: Stored, judge: EditJudge
) -> Stored:
    """By `row`: the replaced result's `record`, `source`, `fingerprints` and `history`.

    `recognized` is what `reidentify_previous` has found of the previous result. An id that the two
    results have each given by themselves means what the previous one says, and is left out.
    """
    least = 0 if replaced.descends_from(previous) else previous.next_entity
    rows = work.load(replaced.rows())
    earlier = Earlier(rows, replaced.columns, previous.salt, replaced.layouts, replaced.salts)
    found = work.save(recognize(work, earlier, judge), key="row")
    _refuse_another_table(work, replaced, found, recognized, least)

    def usable(part: Table) -> Table:
        history = HISTORY.list.filter(pl.element().struct.field("entity") >= least)
        return part.select("row", "record", "source", "fingerprints", history)

    return work.save(found.map(usable), key="row")


def _refuse_another_table(
    work: Work, replaced: PreviousRun, found: Stored, recognized: Stored, least: int
) -> None:
    """Stop a run that would cost nearly all records their ids, with no earlier ones in return."""
    known = work.index(recognized.map(lambda part: part["record", "row"].drop_nulls()))

    def losing(part: Table) -> Table:
        part = part.filter(pl.col("entity") < least)
        present = part.drop_nulls("record")
        return part.join(present.filter(known.has(present["record"])), on="row", how="anti")

    held = found.total(records=pl.col("entity").is_not_null())["records"]
    if work.save(found.map(losing)).size > MOST_LOST * held:
        raise Mistake(
            f"{replaced.location.parent} holds the entity ids of other records than --previous "
            "has, "
            "and this run would lose them.\n"
            f"Check --previous and --out. To give those ids up, delete {replaced.location}."
        )
