"""Conflicts: the cells that really disagree with their cluster's golden value."""

import polars as pl

from pipeline.api import Table, Work, is_filler
from pipeline.phases.cleaning.clean import with_corrections
from pipeline.phases.cleaning.golden import Golden
from pipeline.protocols.outcomes import Saved
from pipeline.records.names import as_given
from pipeline.values import same_phone, same_value, says_no

# Each record has its own value in these by nature.
UNLISTED_ROLES = ("id", "row_number", "bookkeeping", "timestamp")


def conflicts(work: Work, corrections: Saved, golden: Golden) -> Saved:
    """Each such `value` of a `record`, with its `cluster`, `column`, `chosen` and `origin`."""
    header, columns, roles = work.header, golden.columns, work.roles
    listed = [
        (number, name)
        for number, name in enumerate(columns)
        if header[name][0] != "id" and roles.get(name) not in UNLISTED_ROLES
    ]
    phones, flags = ([name for name in roles if roles[name] == one] for one in ("phone", "flag"))
    names = ["column", "chosen", "origin", "value", "record"]
    schema = {"cluster": pl.UInt32, **dict.fromkeys(names, pl.String)}

    def differing(members: Table) -> Table:
        """The filled cells that are not the chosen value, letter for letter."""
        cells, best = as_given(members, header), golden.rows.find(members["cluster"])
        clusters, found = members["cluster"].rle_id(), [Table(schema=schema)]
        for number, name in listed:
            chosen = best[f"value {number}"].gather(clusters)
            rows = ((cells[name] != chosen) & (cells[name] != "")).arg_true()
            some = {
                "cluster": members["cluster"].gather(rows),
                "column": pl.repeat(name, len(rows), dtype=pl.String, eager=True),
                "chosen": chosen.gather(rows),
                "origin": best[f"origin {number}"].gather(clusters.gather(rows)),
                "value": cells[name].gather(rows),
                "record": members["name"].gather(rows),
            }
            found.append(Table(some, schema))
        return pl.concat(found)

    def disagreeing(part: Table) -> Table:
        found = differing(with_corrections(part.filter(pl.col("size") > 1), corrections.rows))
        chosen, value, column = pl.col("chosen"), pl.col("value"), pl.col("column")
        is_computed = (chosen != "") & (pl.col("origin") == "")  # such as a sum
        found = found.filter(~is_computed, ~is_filler(value))
        if flags:
            is_same_flag = (chosen != "") & (says_no(chosen) == says_no(value))
            found = found.filter(~(column.is_in(flags) & is_same_flag))
        rows = found["column"].is_in(phones)
        dialled, others = found.filter(rows), found.filter(~rows)
        kept = [
            others.filter(~same_value(others["chosen"], others["value"])),
            dialled.filter(~same_phone(dialled["chosen"], dialled["value"])),
        ]
        place = column.cast(pl.Enum(columns))
        return pl.concat(kept).sort("cluster", place, maintain_order=True)

    return Saved(work.save(work.members.map(disagreeing)))
