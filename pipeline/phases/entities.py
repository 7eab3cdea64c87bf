"""Entities: a number for each cluster that lasts from one run to the next."""

import secrets
from collections.abc import Mapping
from typing import Any

import polars as pl

from pipeline.files.past import REMEMBERED, Past
from pipeline.fingerprints import fingerprint
from pipeline.flow.rows import Table
from pipeline.flow.stored import Stored
from pipeline.flow.work import Outcome, Work
from pipeline.phases.clusters import final_cluster
from pipeline.phases.inheritance import inherit

NOTHING = pl.lit(None, pl.UInt64)
COLUMNS = ["record", "source", *REMEMBERED]
FACTS = {"first_new", "next_entity", "numbering", "salt", "layouts", "version"}


def first_entities(work: Work, input_key: str = "") -> Outcome:
    """Each `record`'s `entity`, where there is no previous result. None `was` anything before."""
    clusters, new = work.clusters, _founded(work, None)

    def assign(part: Table) -> Table:
        entity = new.get("entity", final_cluster(clusters, part["record"])) + 1
        return part.select("record", entity=entity, was=NOTHING)

    facts = {"salt": secrets.token_hex(16), "layouts": [], "version": 0}
    saved = work.save(work.records.select("line").map(assign), key="record")
    return Outcome(saved, facts | _numbers(work, 1, new, input_key))


def entities(work: Work, past: Past, recognized: Stored, first_new: int, input_key: str) -> Outcome:
    """Each `record`'s `entity`, the one that it `was`, its `history` and its `fingerprints`.

    `recognized` is what `recognize_past` gives. Departed records come last, with their `source`
    and no entity.
    """
    clusters, size, version = work.clusters, work.size, past.version + 1
    found = recognized.map(_with_history)
    known = work.index(found.map(lambda part: part.drop_nulls("record").drop("source")))
    kept = inherit(work, known)
    new = _founded(work, kept)

    def assign(part: Table) -> Table:
        cluster = final_cluster(clusters, part["record"])
        inherited = kept.select("entity", "version", "likeness").find(cluster)
        part = part.select("record", cluster=cluster, new=new.get("entity", cluster) + first_new)
        part = part.join(inherited, on="cluster", how="left", maintain_order="left")
        part = part.join(known.find(part["record"]), on="record", how="left", maintain_order="left")
        return _with_this_version(part, version)

    def departed(part: Table) -> Table:
        gone = part.filter(pl.col("record").is_null(), pl.col("fingerprints").is_not_null())
        return gone.with_columns(record=pl.col("row") + size, entity=NOTHING).select(COLUMNS)

    rows = work.records.select("line").map(assign)
    saved = work.index(rows, found.map(departed), end=size + past.size)
    facts = _numbers(work, first_new, new, input_key)
    if _is_as_it_was(past, facts, recognized, saved):
        return repeat(work, past)
    layouts = list(dict.fromkeys([*past.layouts, past.columns]))
    return Outcome(saved, facts | {"salt": past.salt, "layouts": layouts, "version": version})


def repeat(work: Work, past: Past) -> Outcome:
    """For the past's own input and clusters, what it holds, so that the changes stay listed."""
    rows = work.load(past.rows()).map(lambda part: part.rename({"row": "record"})[COLUMNS])
    return Outcome(work.save(rows, key="record"), past.model_dump(include=FACTS))


def _is_as_it_was(past: Past, facts: Mapping[str, Any], found: Stored, saved: Stored) -> bool:
    """Whether the input is the past's own, and no record has another number or entity."""
    if (past.numbering, past.next_entity) != (facts["numbering"], facts["first_new"]):
        return False
    renumbered = found.total(records=pl.col("record") != pl.col("row"))
    moved = saved.total(records=pl.col("entity").ne_missing(pl.col("was")))
    return not renumbered["records"] and not moved["records"]


def _founded(work: Work, kept: Stored | None) -> Stored:
    """By `cluster`, for those that inherit no id: an `entity` number, counting from 0."""
    clusters = work.clusters

    def founders(part: Table) -> Table:
        record = part["record"]
        record = record.filter(final_cluster(clusters, record) == record)
        return (record.filter(~kept.has(record)) if kept else record).to_frame("cluster")

    new = work.save(work.records.select("line").map(founders)).numbered("entity")
    return work.save(new.map(lambda part: part.cast({"entity": pl.UInt64})), key="cluster")


def _numbers(work: Work, first_new: int, new: Stored, input_key: str) -> dict[str, Any]:
    read = work.inputs["records"].facts
    numbering = fingerprint(input_key, read["id_columns"], read["columns"], read["source_column"])
    return {"first_new": first_new, "next_entity": first_new + new.size, "numbering": numbering}


def _with_history(found: Table) -> Table:
    """A row with no stored history has only ever been in the first version of its entity."""
    first = pl.concat_list(pl.struct("entity", version=pl.lit(0, pl.UInt32)))
    history = pl.col("history").fill_null(first)
    return found.select("row", "record", "source", "fingerprints", history, was="entity")


def _with_this_version(part: Table, version: int) -> Table:
    """Put each record's present entity at the front of its history.

    A cluster that is exactly an earlier version of its entity is that version again.
    """
    is_new, is_exact = pl.col("entity").is_null(), pl.col("likeness") == 1
    number = pl.when(is_new).then(0).when(is_exact).then("version").otherwise(version)
    part = part.with_columns(pl.coalesce("entity", "new"), version=number.cast(pl.UInt32))
    history = pl.concat_list(pl.struct("entity", "version"), pl.col("history").fill_null([]))
    return part.with_columns(
        history=history.list.unique(maintain_order=True), source=pl.lit(None, pl.String)
    ).select(COLUMNS)
