"""Encode: turns each record into its id and a Bloom filter, for privacy-preserving linkage."""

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
        filters = encoder.encode(Table({name: cells[name] for name in columns}))
        return part.select("line", "id", filter=filters)

    # Records may be numbered by content, so their order would leak it. Use the input's order.
    return Saved(in_given_order(work, work.records.map(encoded)))
