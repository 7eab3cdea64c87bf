"""Entities: gives each cluster an id that lasts from one run to the next."""

import functools
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from pipeline.api import Rows, Stored, Table, Work
from pipeline.clustering.members import final_cluster
from pipeline.fingerprints import fingerprint
from pipeline.protocols.outcomes import Saved
from pipeline.reidentification.inheritance import HISTORY, inherit, steady_clusters
from pipeline.reidentification.replaced import reidentify_replaced
from pipeline.reidentification.search import EditJudge, reidentify_previous
from pipeline.workspace.previous_run import REMEMBERED, PreviousRun
from pipeline.workspace.verdicts import Columns

NO_ENTITY = pl.lit(None, pl.UInt64)
SCHEMA = {"record": pl.UInt32(), "source": pl.String(), **REMEMBERED}
COLUMNS = list(SCHEMA)
PRESENT, PAST = ["record", "entity", "was"], ["record", "source", "history", "fingerprints"]
LAST_CONTENT = pl.col("fingerprints").list.first().struct.field("content")


@dataclass(frozen=True)
class Entities(Saved):
    """Each `record`'s `entity`, and the entity that it `was` in.

    Departed records follow the current ones, with a null entity. `PreviousRun` has fields of the
    same names as those after `pasts`, and explains them.
    """

    pasts: Stored  # the `source`, `history` and `fingerprints` of each `record` that has any
    first_new: int
    next_entity: int
    numbering: str
    version: int
    salt: str
    other_salts: tuple[str, ...]
    layouts: tuple[Columns, ...]
    ancestors: tuple[str, ...]

    def with_pasts(self, part: Table) -> Table:
        """Return some of the rows with all columns of `SCHEMA`."""
        return part.hstack(self.pasts.row_of_each(part["record"]).drop("record"))


HANDED_ON = Entities.__annotations__.keys() - {"pasts"}


def first_entities(work: Work, input_key: str) -> Entities:
    """Number the clusters when there is no previous run. Every record's `was` is null."""
    clusters, new = work.clusters, _new_entities(work, work.records, None)

    def assign(part: Table) -> Table:
        entity = new.positions(final_cluster(clusters, part["record"])) + 1
        return part.select("record", entity=entity, was=NO_ENTITY)

    saved = work.compressing.save(work.records.select("line").map(assign), key="record")
    numbers = 1, 1 + new.size, _numbering(work, input_key), 0
    pasts = work.load([Table(schema=SCHEMA)[PAST]], "record")
    return Entities(saved, pasts, *numbers, **_lineage([]))


def entities(
    work: Work,
    previous: PreviousRun,
    replaced: PreviousRun | None,
    verdicts: Saved | None,
    judge: EditJudge,
    input_key: str,
) -> Entities:
    """Give the clusters the ids of `previous`. One that inherits none may get one from `replaced`.

    If `previous` has verdicts, their phase has already re-identified its records, and `verdicts`
    holds the result.
    """
    reidentified = verdicts.rows if verdicts else reidentify_previous(work, previous, judge)
    # The replaced result may have more ids, unless the previous one inherited them all.
    if replaced and replaced.name != previous.name and not previous.descends_from(replaced):
        more = reidentify_replaced(work, replaced, previous, reidentified, judge)
        outcome = _inherited_from_both(work, previous, reidentified, replaced, more, input_key)
    else:
        outcome = inherited(work, previous, Saved(reidentified), input_key)
    if _is_unchanged(work, previous, outcome, reidentified):
        return repeat(work, previous)
    return replace(outcome, warnings=_warnings_on_added_rows(work, previous, reidentified))


def inherited(work: Work, previous: PreviousRun, found: Saved, input_key: str) -> Entities:
    """Like `entities`, given the `record` that each of the previous rows now is, if any."""
    clusters, steady = work.clusters, steady_clusters(work, found.rows)

    def is_steady(part: Table) -> pl.Series:
        return steady.has(final_cluster(clusters, part["record"]))

    def unchanged(part: Table) -> Table:
        return part.filter(is_steady(part)).select("record", "entity", was="entity")

    def unsteady(part: Table) -> Table:
        return part.filter(~is_steady(part))

    rows, records = work.save_all(
        (found.rows.map(unsteady).map(_with_history), None),
        ((work.scope or work.records).select("line").map(unsteady), "record"),
    )
    contested = work.with_rows(scope=records)  # for which fewer parts are enough
    known, gone = _present(contested, rows), rows.map(_departed)
    kept, others = inherit(contested, known), found.rows.select("record", "entity").map(unchanged)
    return _assigned(contested, [previous], records, known, kept, gone, input_key, others)


def _inherited_from_both(
    work: Work,
    previous: PreviousRun,
    reidentified: Stored,
    replaced: PreviousRun,
    more: Stored,
    input_key: str,
) -> Entities:
    found = reidentified.map(_with_history)
    known, also_known = _present(work, found), _present(work, more)
    kept = inherit(work, known)
    kept = work.index(kept, inherit(work, also_known.map(_with_an_id), kept), key="cluster")
    either = functools.partial(_known_to_either, replaced.descends_from(previous))
    known = work.index(work.group(either, known.by("record"), also_known.by("record")))
    departed = found.map(_departed), more.map(_departed).map(_with_an_id)
    sides = (one.by(LAST_CONTENT) for one in departed)
    gone = work.group(functools.partial(_gone_from_either, previous.size), *sides)
    return _assigned(work, [previous, replaced], work.records, known, kept, gone, input_key)


def _assigned(
    work: Work,
    runs: Sequence[PreviousRun],
    records: Stored,
    known: Stored,
    kept: Stored,
    gone: Rows,
    input_key: str,
    *others: Rows,
) -> Entities:
    """Give each of the records the id that its cluster has `kept`, or a new one."""
    clusters, size, new = work.clusters, work.size, _new_entities(work, records, kept)
    first_free = max(one.next_entity for one in runs)
    version = max(one.version for one in runs) + 1

    def assign(part: Table) -> Table:
        cluster = final_cluster(clusters, part["record"])
        inherited = kept.select("entity", "version", "likeness").find(cluster)
        part = part.select("record", cluster=cluster, new=new.positions(cluster) + first_free)
        part = part.join(inherited, on="cluster", how="left", maintain_order="left")
        part = part.join(known.find(part["record"]), on="record", how="left", maintain_order="left")
        return _with_this_version(part, version)

    def after_the_records(part: Table) -> Table:
        return part.with_columns(record=pl.col("row") + size, entity=NO_ENTITY).select(COLUMNS)

    end = size + sum(one.size for one in runs)
    changed = work.in_ranges(records).map(assign), gone.map(after_the_records)
    saved, pasts = _saved(work, changed, others, end)
    numbers = runs[0].next_entity, first_free + new.size, _numbering(work, input_key), version
    return Entities(saved, pasts, *numbers, **_lineage(runs))


def _saved(
    work: Work, rows: Sequence[Rows], without_a_past: Sequence[Rows], end: int
) -> tuple[Stored, Stored]:
    """Divide rows of `SCHEMA` into those of `Entities`, and their `pasts`."""
    has_a_past = pl.any_horizontal(pl.col(PAST[1:]).is_not_null())
    present = [*(one.map(lambda part: part[PRESENT]) for one in rows), *without_a_past]
    pasts = [one.map(lambda part: part[PAST].filter(has_a_past)) for one in rows]
    all_parts = max([work.parts, *(one.parts for one in without_a_past)])
    saved, past = work.save_all(
        (work.in_ranges(*present, end=end, parts=all_parts), "record"),
        (work.in_ranges(*pasts, end=end), "record"),
    )
    return saved, past


def _warnings_on_added_rows(work: Work, previous: PreviousRun, found: Stored) -> list[str]:
    if not previous.has_additions:
        return []

    def lacks(part: Table) -> Table:
        return part.filter(found.get("record", part["row"]).is_null())

    lacking = work.save(previous.added_rows().map(lacks))
    warning = (
        f"This input lacks {lacking.size:,} of the rows that were added with --add, so they have "
        "left the result. Add them again, and they get their entity ids back."
    )
    return [warning] if lacking.size else []


def repeat(work: Work, previous: PreviousRun) -> Entities:
    """Return the previous run's entities unchanged, so that its changes are listed again."""
    rows = previous.rows().map(lambda part: part.rename({"row": "record"})[COLUMNS])
    both = _saved(work, [rows], [], max(previous.size, 1))
    return Entities(*both, **previous.model_dump(include=HANDED_ON))


def _is_unchanged(work: Work, previous: PreviousRun, now: Entities, found: Stored) -> bool:
    """Whether the input is the previous run's, and no record has a new number or entity."""
    before = previous.numbering, previous.next_entity, previous.size
    if before != (now.numbering, now.next_entity, now.rows.size):
        return False
    renumbered = work.total(found, records=pl.col("record") != pl.col("row"))
    moved = work.total(now.rows, records=pl.col("entity").ne_missing(pl.col("was")))
    return not renumbered["records"] and not moved["records"]


def _new_entities(work: Work, records: Stored, kept: Stored | None) -> Stored:
    """Return each `cluster` that inherits no id. Its position among them numbers it."""
    clusters = work.clusters

    def uninherited(part: Table) -> Table:
        record = part["record"]
        record = record.filter(final_cluster(clusters, record) == record)
        return (record.filter(~kept.has(record)) if kept else record).to_frame("cluster")

    return work.save(records.select("line").map(uninherited), key="cluster")


def _numbering(work: Work, input_key: str) -> str:
    table = work.table
    return fingerprint(input_key, table.id_columns, table.columns, table.source_column)


def _lineage(runs: Sequence[PreviousRun]) -> dict[str, Any]:
    """Return the fields that a later run needs to read the fingerprints and trace the ids."""
    salts = dict.fromkeys(salt for one in runs for salt in one.salts)
    salt, *other_salts = salts or [secrets.token_hex(16)]
    layouts = dict.fromkeys(each for one in runs for each in (*one.layouts, one.columns))
    return {
        "salt": salt,
        "other_salts": tuple(other_salts),
        "layouts": tuple(layouts),
        "ancestors": (*runs[0].ancestors, runs[0].name) if runs else (),
    }


def _with_history(found: Table) -> Table:
    return found.select("row", "record", "source", "fingerprints", HISTORY, was="entity")


def _present(work: Work, found: Rows) -> Stored:
    return work.index(found.map(lambda part: part.drop_nulls("record").drop("row", "source")))


def _departed(found: Table) -> Table:
    return found.filter(pl.col("record").is_null(), pl.col("fingerprints").is_not_null())


def _with_an_id(found: Table) -> Table:
    return found.filter(pl.col("history").list.len() > 0)


def _known_to_either(has_same_ids: bool, previous: Table, replaced: Table) -> Table:
    """Merge the two results' rows for each record, with the previous history first.

    Ids that the replaced result gave out independently are dropped, since they could displace the
    previous result's later. Its fingerprints are kept, since the verdicts have followed them.
    """
    ours, theirs = pl.col("history"), pl.col("history_right")
    joined = pl.concat_list(ours, theirs).list.unique(maintain_order=True)
    return previous.join(replaced, on="record", how="full", coalesce=True).select(
        "record",
        "was",
        history=pl.coalesce(joined, ours, theirs) if has_same_ids else ours,
        fingerprints=pl.when(theirs.is_null()).then("fingerprints").otherwise("fingerprints_right"),
    )


def _gone_from_either(previous_size: int, previous: Table, replaced: Table) -> Table:
    """Merge the departed records of both results, preferring the previous one's row."""
    last = pl.col("fingerprints").list.first().hash()
    others = replaced.filter(~last.is_in(previous.select(last).to_series().implode()))
    others = others.with_columns(pl.col("row") + previous_size, was=NO_ENTITY)
    return pl.concat([previous, others[previous.columns]])


def _with_this_version(part: Table, version: int) -> Table:
    """Put each record's current entity at the front of its history.

    A cluster that exactly equals an earlier version of its entity takes that version's number. A
    history of nothing but an entity's first version is left out.
    """
    is_new, is_exact = pl.col("entity").is_null(), pl.col("likeness") == 1
    number = pl.when(is_new).then(0).when(is_exact).then("version").otherwise(version)
    part = part.with_columns(pl.coalesce("entity", "new"), version=number.cast(pl.UInt32))
    history = pl.concat_list(pl.struct("entity", "version"), pl.col("history").fill_null([]))
    history = history.list.unique(maintain_order=True)
    history = pl.when((history.list.len() > 1) | (pl.col("version") > 0)).then(history)
    return part.with_columns(history=history, source=pl.lit(None, pl.String)).select(COLUMNS)
