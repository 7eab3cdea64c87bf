"""What a cell means: an amount, a date, or nothing at all. The whole product reads cells here."""

from pipeline.values.amounts import as_number
from pipeline.values.cells import cells_of, filled_cells, folded, rewritten_where
from pipeline.values.conventions import Convention
from pipeline.values.dates import (
    as_date,
    check_sortable,
    from_serial_dates,
    is_day_first,
    with_plain_dates,
)
from pipeline.values.filler import FILLER, is_filler
from pipeline.values.flags import says_no, says_yes
from pipeline.values.sameness import same_phone, same_value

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
