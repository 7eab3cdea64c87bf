"""Truth and metrics. Nothing that matches records depends on either."""

from collections.abc import Iterator

import polars as pl

from pipeline.errors import Mistake
from pipeline.files.delimited import Dialect, NoHeader
from pipeline.files.place import Place
from pipeline.files.tables import read_table
from pipeline.flow.rows import Table
from pipeline.flow.work import Outcome, Work
from pipeline.phases.links import final_cluster, record_name


def read_truth(work: Work, place: Place, trim_ids: bool) -> Outcome:
    """`record` and `entity` for each record that the truth file names."""
    several_sources = work.inputs["records"].facts["several_sources"]
    notes: list[str] = []
    name = pl.col("name").str.strip_chars() if trim_ids else pl.col("name")

    def names(records: Table) -> Table:
        spellings = (record_name(full) for full in {several_sources, False})
        return pl.concat(records.select("record", name=one) for one in spellings).with_columns(name)

    def match(truth: Table, records: Table) -> Table:
        return (
            truth.unique()
            .join(records, on="name")
            .with_columns(unclear=pl.col("name").is_duplicated())
        )

    truth = work.load(_truth_batches(place, notes)).map(lambda part: part.with_columns(name))
    records = work.records.select("source", "id").map(names)
    matched = work.save(work.group(match, truth.by("name"), records.by("name")))
    for part in matched.select("name", "unclear").tables():
        if unclear := part.filter("unclear")["name"].min():
            cure = "List each record once" + (", as source:id." if several_sources else ".")
            raise Mistake(
                f"{place}: the id {unclear!r} fits more than one record or entity. {cure}"
            )
    if work.size and not matched.size:
        raise Mistake(f"{place} names none of the records. Its columns should be id and entity.")
    if matched.size < work.size:
        notes.append(
            f"The metrics leave out {work.size - matched.size:,} records that {place} lacks."
        )
    return Outcome(matched, {"records": matched.size, "notes": notes})


def _truth_batches(place: Place, notes: list[str]) -> Iterator[Table]:
    try:
        table = read_table(place, Dialect(), notes.append)
    except NoHeader:
        raise Mistake(
            f"{place} seems to have no header. Start it with the line id,entity."
        ) from None
    if len(table.names) < 2:
        raise Mistake(f"{place} has one column. A truth file has two: id and entity.")
    headers = [name.lower() for name in table.names]
    named = "id" in headers and "entity" in headers
    ids, entities = (headers.index("id"), headers.index("entity")) if named else (0, 1)
    yield Table(schema={"name": pl.String, "entity": pl.String})
    for batch in table.batches:
        labels = batch.select(name=pl.nth(ids), entity=pl.nth(entities).str.strip_chars())
        yield labels.filter(pl.col("entity") != "")


def measure(work: Work) -> Outcome:
    """Pairwise precision, recall and F1, rounded as the original rounds them."""
    clusters = work.clusters

    def with_cluster(truth: Table) -> Table:
        return truth.select("record", "entity", cluster=final_cluster(clusters, truth["record"]))

    def count(by_cluster: Table, by_entity: Table) -> Table:
        linked, true = _pairs(by_cluster, "cluster"), _pairs(by_entity, "entity")
        return Table(
            {"linked": linked, "true": true, "right": _pairs(by_entity, "entity", "cluster")}
        )

    labelled = work.rows("truth").map(with_cluster)
    counts = work.collect(work.group(count, labelled.by("cluster"), labelled.by("entity")))
    linked, true, right = counts.sum().row(0)
    precision = round(right / linked, 4) if linked else 1.0
    recall = round(right / true, 4) if true else 1.0
    f1 = round(2 * precision * recall / (precision + recall), 4) if precision + recall else 0.0
    pairs = {"linked_pairs": linked, "true_pairs": true, "right_pairs": right}
    return Outcome(None, {"precision": precision, "recall": recall, "f1": f1, **pairs})


def _pairs(table: Table, *alike: str) -> int:
    sizes = table.unique("record").group_by(alike).len()["len"].cast(pl.Int64)
    return int((sizes * (sizes - 1) // 2).sum())
