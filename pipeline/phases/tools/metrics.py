"""Reads the ground truth, and measures a result against it. Matching never depends on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from pipeline.api import Mistake, Table, Work
from pipeline.clustering.members import final_cluster
from pipeline.flow.sink import Sink
from pipeline.protocols.outcomes import Outcome, Saved
from pipeline.protocols.readers import Dialect, NoHeader
from pipeline.reading.tables import read_table
from pipeline.records.names import record_name
from pipeline.storage.location import Location

UNIT = 2**30  # shares are added as integers, so that their order cannot matter


@dataclass(frozen=True)
class Measured(Outcome):
    metrics: dict[str, Any]


def read_truth(work: Work, file: Location, trim_ids: bool) -> Saved:
    """Return `record` and `entity` for each record that the truth file names."""
    several_sources = work.has_several_sources
    name = pl.col("name").str.strip_chars() if trim_ids else pl.col("name")

    def names(records: Table) -> Table:
        spellings = (record_name(full) for full in {several_sources, False})
        return pl.concat(records.select("record", name=one) for one in spellings).with_columns(name)

    def match(truth: Table, records: Table) -> Table:
        joined = truth.unique().join(records, on="name")
        return joined.with_columns(unclear=pl.col("name").is_duplicated())

    sink = Sink.within(work.folder)
    ((batches, notes),) = work.each_reading([(file, partial(_stored_truth, file, sink))])
    truth = sink.listed(batches).map(lambda part: part.with_columns(name))
    records = work.records.select("source", "id").map(names)
    ordered = work.in_ranges(work.group(match, truth.by("name"), records.by("name")))
    matched, doubtful = work.save_and_collect(
        ordered, "record", lambda part: part.filter("unclear").select(pl.min("name"))
    )
    if unclear := doubtful["name"].min():
        cure = "List each record once" + (", as source:id." if several_sources else ".")
        raise Mistake(f"{file}: the id {unclear!r} fits more than one record or entity. {cure}")
    if work.size and not matched.size:
        raise Mistake(
            f"{file} names none of the records. Its columns should be id and entity, "
            "with the ids of the input's --id-column."
        )
    if (missing := work.size - matched.size) > 0:
        notes.append(f"The metrics leave out {missing:,} records that {file} lacks.")
    return Saved(matched, status=f"{matched.size:,} records", notes=notes)


def _stored_truth(file: Location, sink: Sink) -> tuple[list[str], list[str]]:
    """Return the files of the truth's batches, and the reader's notes."""
    notes: list[str] = []
    return [sink.write(0, batch) for batch in _truth_batches(file, notes)], notes


def _truth_batches(file: Location, notes: list[str]) -> Iterator[Table]:
    try:
        table = read_table(file, Dialect(), notes.append)
    except NoHeader:
        cure = "Start it with the line id,entity."
        raise Mistake(f"{file} seems to have no header. {cure}") from None
    if len(table.names) < 2:
        raise Mistake(f"{file} has one column. A truth file has two: id and entity.")
    headers = [name.lower() for name in table.names]
    named = "id" in headers and "entity" in headers
    ids, entities = (headers.index("id"), headers.index("entity")) if named else (0, 1)
    entity = pl.nth(entities).str.strip_chars().str.normalize()
    yield Table(schema={"name": pl.String, "entity": pl.String})
    for batch in table.batches:
        yield batch.select(name=pl.nth(ids), entity=entity).filter(pl.col("entity") != "")


def measure(work: Work, labels: Saved) -> Measured:
    """Compute pairwise and B-cubed precision, recall and F1, and the quality of blocking."""
    clusters, truth = work.clusters, labels.rows

    def with_cluster(part: Table) -> Table:
        return part.select("record", "entity", cluster=final_cluster(clusters, part["record"]))

    def true_candidates(pairs: Table) -> Table:
        left, right = (truth.get("entity", pairs[end]) for end in ("left", "right"))
        return Table({"found": int((left == right).sum())})

    def count(by_cluster: Table, by_entity: Table, candidates: Table) -> Table:
        counts = {
            "linked": _pairs(by_cluster, "cluster"),
            "true": _pairs(by_entity, "entity"),
            "right": _pairs(by_entity, "entity", "cluster"),
            "found": int(candidates["found"].sum()),
            "pure": _overlap(by_cluster, "cluster"),
            "whole": _overlap(by_entity, "entity"),
        }
        return Table(counts)

    labelled = truth.map(with_cluster)
    candidates = work.candidates.map(true_candidates)
    sides = labelled.by("cluster"), labelled.by("entity"), candidates.by("found")
    linked, true, right, found, pure, whole = work.collect(work.group(count, *sides)).sum().row(0)
    all_pairs = work.size * (work.size - 1) // 2
    if work.clean_sources:
        all_pairs -= sum(size * (size - 1) // 2 for size in work.sources().values())
    metrics = {
        **_scores(_share(right, linked), _share(right, true)),
        "linked_pairs": linked,
        "true_pairs": true,
        "right_pairs": right,
        "b_cubed": _scores(_share(pure, truth.size * UNIT), _share(whole, truth.size * UNIT)),
        "pair_completeness": _share(found, true),
        "reduction_ratio": round(1 - work.candidates.size / max(all_pairs, 1), 8),
    }
    return Measured(metrics)


def _share(part: int, whole: int) -> float:
    return round(part / whole, 4) if whole else 1.0


def _scores(precision: float, recall: float) -> dict[str, float]:
    """F1 is computed from the rounded figures, as the original DWM does."""
    f1 = round(2 * precision * recall / (precision + recall), 4) if precision + recall else 0.0
    return {"precision": precision, "recall": recall, "f1": f1}


def _pairs(table: Table, *alike: str) -> int:
    sizes = table.group_by(alike).len()["len"].cast(pl.Int64)
    return int((sizes * (sizes - 1) // 2).sum())


def _overlap(table: Table, group: str) -> int:
    """Sum, over all records, the share of each one's group that has its cluster and its entity."""
    alike = pl.len().over("cluster", "entity").cast(pl.Int64)
    return int(table.select((alike * UNIT // pl.len().over(group)).sum()).item())
