"""Encode: each record as its id and a filter."""

from collections.abc import Sequence

from pipeline.flow.rows import Table
from pipeline.flow.work import Outcome, Work
from pipeline.protocols.kinds import Encoder


def encode(work: Work, encoder: Encoder, columns: Sequence[str]) -> Outcome:
    work.check_columns(columns)

    def encoded(part: Table) -> Table:
        cells = {one.name: one for one in part["cells"].struct.unnest()}
        return part.select("line", "id", filter=encoder.encode(Table([cells[n] for n in columns])))

    # In the order of the input: that of the records would tell of their content.
    side = work.records.map(encoded).by_range("line", work.size)
    return Outcome(work.save(work.group(lambda part: part.sort("line").drop("line"), side)))
