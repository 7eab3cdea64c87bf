"""Golden: one best record for each cluster."""

import copy
from collections.abc import Mapping

import numpy as np
import polars as pl

from pipeline.errors import Mistake, suggest
from pipeline.flow.arrays import distinct
from pipeline.flow.rows import Table
from pipeline.flow.work import Outcome, Work
from pipeline.phases.clean import with_corrections
from pipeline.phases.conventions import conventions
from pipeline.phases.names import as_given, or_null
from pipeline.protocols.cleaning import Rule
from pipeline.protocols.values import cells_of


def golden(
    work: Work,
    default: Rule,
    rules: Mapping[str, Rule],
    day_first: bool | None = None,
    decimal_comma: bool | None = None,
) -> Outcome:
    """Each cluster's `value N` for each of the `columns`, and the member that is its `origin N`."""
    corrections, header = work.rows("corrections"), work.header
    # Where one file has all the ids, a golden record goes by that of its cluster.
    homes = {"cells", "carried"} if work.has_several_sources else {"cells", "carried", "id"}
    columns = [name for name, (home, _) in header.items() if home in homes]
    for name in rules.keys() - columns:
        raise Mistake(f"There is a rule for {name!r}, which is no column. {suggest(name, columns)}")

    for rule in (default, *rules.values()):
        rule.model = rule.fit(work) if rule.defines("fit") else None
    rules = {name: copy.copy(rules.get(name, default)) for name in columns}
    read = {name: other for name, rule in rules.items() if (other := rule.reads(name))}
    for name, other in read.items():
        if other not in header:
            raise Mistake(
                f"The rule {rules[name].name} goes by {other!r}, but there is no such column."
            )
    settled = conventions(work, set(read.values()), day_first, decimal_comma)
    for name, other in read.items():
        rules[name].convention = settled[other]

    def merge(part: Table) -> Table:
        escaped = pl.col("name").str.replace_all(r"[;\\]", r"\$0")
        listed = part.select("cluster", "cluster_name", "size", "certainty", members=escaped)
        found = (
            listed.group_by("cluster", maintain_order=True)
            .agg(pl.first("cluster_name", "size", "certainty"), "members")
            .with_columns(pl.col("members").list.join(";"))
        )
        part = _most_typical_first(with_corrections(part, corrections))
        cells = as_given(part, header)
        # With rows and places for labels, a rule's choices need no joins to be put in order.
        members = part.select(
            "source",
            cluster=pl.col("cluster").rle_id(),
            record=pl.int_range(pl.len(), dtype=pl.UInt32),
            cells=Table(cells).to_struct(),
        )
        for number, name in enumerate(columns):
            values = origins = found["cluster_name"]
            if header[name][0] != "id":
                values, rows = _chosen(rules[name], members, cells[name], found.height)
                origins = part["name"].gather(rows).fill_null("")
            found = found.hstack(
                [values.alias(f"value {number}"), origins.alias(f"origin {number}")]
            )
        return found

    return Outcome(work.save(work.members.map(merge)), {"columns": columns})


def _most_typical_first(members: Table) -> Table:
    """By how many cells each has in common with its cluster, and then by their length.

    Ties in all columns so go to one member, and a street is not put in another address's town.
    """
    cluster, (votes, length) = members["cluster"].hash(), np.zeros((2, members.height), np.int64)
    for cells in cells_of(members).values():
        _, spelling = distinct((cells.hash() ^ cluster).to_numpy())
        lengths = cells.str.len_bytes().to_numpy()
        votes += np.bincount(spelling)[spelling] * (lengths > 0)
        length += lengths
    return members.gather(np.lexsort((-length, -votes, members["cluster"].to_numpy())))


def _chosen(
    rule: Rule, members: Table, cells: pl.Series, clusters: int
) -> tuple[pl.Series, pl.Series]:
    """For each of the clusters, its value and the member that has it."""
    chosen = rule.merge(members.with_columns(value=or_null(cells))).cast({"record": pl.UInt32})
    rows = np.full(clusters, chosen.height, np.uint32)
    rows[chosen["cluster"].to_numpy()] = np.arange(chosen.height)
    values, records = (chosen[name].gather(rows, null_on_oob=True) for name in ("value", "record"))
    return values.fill_null(""), records
