"""Connected components, with no part that has to hold a whole one.

Every record points at lesser ones. A round moves each pointer to its target's own least target,
joins what it can inside each part, and brings each record's pointers together again. These are the
two steps of CC-MR, in the alternating form that Kiveris and others call large-star and small-star.
Targets are looked up and not shuffled to, so the root of a giant component attracts no rows.
"""

import polars as pl

from pipeline.api import Rows, Stored, Table, Work, union_find

LINKS_IN_A_PART = 12_000_000


def components(work: Work, links: Rows, most_links: int) -> Stored:
    """Take links as `left` and `right`. Return each `record` and the least one of its `cluster`."""
    links = links.map(lambda part: part["left", "right"])
    if most_links > LINKS_IN_A_PART:
        links = saved = work.save(links)
        most_links = saved.size
    if links.parts == 1 or (most_links <= LINKS_IN_A_PART and not work.fixed_parts):
        return work.save(work.group(_join, links.by("left"), parts=1), key="record")
    pointers = links.map(_join)
    while True:
        merged = work.group(_merge, pointers.by_range("record", work.size))
        saved, totals = work.save_and_total(merged, "record", moved=pl.col("moved"))
        if not totals["moved"]:
            return saved
        pointers = _jump(saved)


def _join(links: Table) -> Table:
    return union_find(links["left"], links["right"]).with_columns(moved=True)


def _merge(pointers: Table) -> Table:
    """Return each record's distinct pointers, least first. One with several has not converged."""
    several = pl.col("record").is_duplicated()
    return (
        pointers.group_by("record", "cluster")
        .agg(pl.col("moved").any())
        .filter((pl.col("record") != pl.col("cluster")) | ~several)
        .sort("record", "cluster")
        .with_columns(moved=pl.col("moved") | several)
    )


def _jump(pointers: Stored) -> Rows:
    def jump(part: Table) -> Table:
        targets = pointers.find(part["cluster"]).group_by("record").agg(target=pl.min("cluster"))
        jumped = part.join(targets, left_on="cluster", right_on="record")
        moved = bool(
            (jumped["target"] != jumped["cluster"]).any() or part["record"].is_duplicated().any()
        )
        return union_find(jumped["record"], jumped["target"]).with_columns(moved=moved)

    return pointers.map(jump)
