"""What a cell means: an amount, a date, or nothing at all. The whole product reads cells here."""

from pipeline.protocols.values.amounts import as_number
from pipeline.protocols.values.cells import cells_of, filled_cells, folded, rewritten_where
from pipeline.protocols.values.conventions import Convention
from pipeline.protocols.values.dates import (
    as_date,
    check_sortable,
    from_serial_dates,
    is_day_first,
    with_plain_dates,
)
from pipeline.protocols.values.filler import FILLER, is_filler
from pipeline.protocols.values.flags import says_no, says_yes
from pipeline.protocols.values.sameness import same_phone, same_value

__all__ = [
    "FILLER",
    "Convention",
    "as_date",
    "as_number",
    "cells_of",
    "check_sortable",
    "filled_cells",
    "folded",
    "from_serial_dates",
    "is_day_first",
    "is_filler",
    "rewritten_where",
    "same_phone",
    "same_value",
    "says_no",
    "says_yes",
    "with_plain_dates",
]
