"""Encode: each record as its id and a filter."""

from collections.abc import Sequence

from pipeline.api import Encoder, Mistake, Table, Work, cells_of
from pipeline.protocols.outcomes import Saved
from pipeline.records.names import in_given_order


def encode(work: Work, encoder: Encoder, columns: Sequence[str]) -> Saved:
    if work.has_several_sources:
        raise Mistake("Encode takes one source at a time. Run it once for each.")
    work.check_columns(columns)

    def encoded(part: Table) -> Table:
        cells = cells_of(part)
        return part.select(
            "line", "id", filter=encoder.encode(Table({n: cells[n] for n in columns}))
        )

    # In the order of the input: that of the records would tell of their content.
    return Saved(in_given_order(work, work.records.map(encoded)))
