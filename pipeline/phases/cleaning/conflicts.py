"""Conflicts: the cells that differ from their cluster's golden value by more than spelling."""

import polars as pl

from pipeline.api import Table, Work
from pipeline.flow.arrays import stable_order
from pipeline.phases.cleaning.clean import with_corrections
from pipeline.phases.cleaning.golden import Golden
from pipeline.protocols.outcomes import Saved
from pipeline.records.names import as_given, record_name
from pipeline.values.filler import is_filler, says_no
from pipeline.values.sameness import same_phone, same_value

# Duplicates are expected to differ in these.
UNLISTED_ROLES = ("id", "row_number", "bookkeeping", "timestamp")


def conflicts(work: Work, corrections: Saved, golden: Golden) -> Saved:
    """Return each conflict's `cluster`, `column`, `chosen`, `origin`, `value` and `record`."""
    header, columns, roles = work.header, golden.columns, work.roles
    listed = [n for n in columns if header[n][0] != "id" and roles.get(n) not in UNLISTED_ROLES]
    phones, flags = ([name for name in roles if roles[name] == one] for one in ("phone", "flag"))
    texts = ["column", "chosen", "origin", "value", "record"]
    schema = {"cluster": pl.UInt64, **dict.fromkeys(texts, pl.String)}
    naming = record_name(work.has_several_sources)
    numbers = map(columns.index, listed)
    chosen_values = golden.rows.select(
        *(f"{of} {n}" for n in numbers for of in ("value", "origin"))
    )

    def differing(members: Table) -> Table:
        """Return the filled cells that are not exactly the golden value."""
        cells, best = as_given(members, header), chosen_values.find(members["cluster"])
        clusters, found = members["cluster"].rle_id(), [Table(schema=schema)]
        is_linked, names = members["size"] > 1, members.select(naming).to_series()
        for name in listed:
            number = columns.index(name)
            chosen = best[f"value {number}"].gather(clusters)
            rows = ((cells[name] != chosen) & (cells[name] != "") & is_linked).arg_true()
            some = {
                "cluster": members["cluster"].gather(rows),
                "column": pl.repeat(name, len(rows), dtype=pl.String, eager=True),
                "chosen": chosen.gather(rows),
                "origin": best[f"origin {number}"].gather(clusters.gather(rows)),
                "value": cells[name].gather(rows),
                "record": names.gather(rows),
            }
            found.append(Table(some, schema))
        return pl.concat(found)

    def disagreeing(part: Table) -> Table:
        found = differing(with_corrections(part, corrections.rows))
        chosen, value, column = pl.col("chosen"), pl.col("value"), pl.col("column")
        is_computed = (chosen != "") & (pl.col("origin") == "")  # such as a sum
        found = found.filter(~is_computed)
        if flags:
            is_same_flag = (chosen != "") & (says_no(chosen) == says_no(value))
            found = found.filter(~(column.is_in(flags) & is_same_flag))
        rows = found["column"].is_in(phones)
        numbers, others = found.filter(rows), found.filter(~rows)
        kept = [
            others.filter(~same_value(others["chosen"], others["value"])),
            numbers.filter(~same_phone(numbers["chosen"], numbers["value"])),
        ]
        real = pl.concat(kept).filter(~is_filler(value))
        by_column = stable_order(real["column"].cast(pl.Enum(columns)).to_physical().to_numpy())
        return real.gather(stable_order(real["cluster"].to_numpy(), by_column))

    return Saved(work.save(work.members.map(disagreeing), key="cluster"))
