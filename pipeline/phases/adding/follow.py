"""Follow: which of the present records each row of the saved result is."""

import polars as pl

from pipeline.api import Table, Work
from pipeline.phases.adding.renumbering import Located
from pipeline.phases.adding.rows import Amended
from pipeline.phases.adding.tokens import new_rows
from pipeline.phases.identity.entities import SCHEMA, Entities
from pipeline.protocols.outcomes import Saved
from pipeline.records.names import identifier
from pipeline.reidentification.search import EditJudge, OldRecords, reidentify
from pipeline.workspace.previous_run import PreviousRun

FOUND = {"row": pl.UInt32(), **SCHEMA}


def follow(
    work: Work,
    earlier: Work,
    entities: Entities,
    previous: PreviousRun,
    table: Amended,
    located: Located,
    judge: EditJudge,
) -> Saved:
    """Return what `reidentify_previous` would, searching only where a number does not say it.

    Those are the records that are replaced or removed now, and those that left earlier. A present
    record outside `work.scope` is left out.
    """
    size, records = earlier.size, earlier.records
    identities, scope = identifier(earlier), work.scope

    def in_scope(part: Table) -> Table:
        return part.filter(scope.has(part["record"]) | (part["record"] >= size)) if scope else part

    def as_found(part: Table) -> Table:
        present = part["record"].set(part["record"] >= size, None)
        part = entities.with_pasts(part).with_columns(record=located.new_numbers(present))
        return part[list(FOUND)]

    def with_text(part: Table) -> Table:
        part = part.filter(pl.col("record").is_null()).drop("record")
        known = identities(records.find(part["row"])).rename({"record": "row"}).drop("name")
        both = part.join(known, on="row", how="left", maintain_order="left")
        return both.with_columns(pl.coalesce("source", "source_right")).drop("source_right")

    rows = entities.rows.numbered("row")
    followed = rows.map(in_scope).map(as_found)
    if not located.has_gaps and rows.size == size:
        return Saved(work.save(work.in_ranges(followed, key="row") if scope else followed, "row"))
    lost = work.save(followed.map(with_text))
    old = OldRecords(
        lost, previous.columns, previous.salt, previous.layouts, previous.other_salts, end=rows.size
    )
    among = new_rows(work, work.records, table.first_new)
    searched = reidentify(work, old, judge, among).map(lambda part: part[list(FOUND)])
    kept = followed.map(lambda part: part.drop_nulls("record"))
    return Saved(work.index(kept, searched, key="row", end=rows.size))
