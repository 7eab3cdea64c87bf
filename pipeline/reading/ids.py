"""Finds the column that holds a file's ids, when the user has not named it."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from pipeline.flow.rows import Table

ID_COLUMNS = ("id", "recid", "rec_id", "record_id", "recordid", "refid", "ref_id", "unique_id")
# Tax ids and order numbers are not listed: they describe the entity, so they are evidence.
_RECORDS = (
    "record|rec|row|unique|entity|internal|system|crm|contact|customer|cust|client|lead|account|"
    "acct|member|membership|user|person|patient|donor|constituent|supporter|subscriber|employee|emp|"
    "staff|student|pupil|supplier|vendor|company|org|organi[sz]ation|listing|item|product|site|"
    "kunden?|kd|mitglieds?|lieferanten|datensatz|cliente|klant"
)
_ID = "id|uuid|guid|key|no|nr|num|number|nummer|numero|#"
RECORD_ID = re.compile(
    rf"(?i)(?!acc\w*\W*_?n)(({_RECORDS})[\W_]*({_ID})\.?|({_ID})[\W_]*({_RECORDS})|_id|[gu]uid|pk)"
)


def is_plain_id(name: str | None) -> bool:
    """Whether a column with this name holds the ids, whatever its values."""
    return name is not None and name.lower() in ID_COLUMNS


def find_id_column(
    names: list[str], batches: Iterable[Table], kept: Sequence[str | None] | None
) -> str | None:
    """Return the id column, or None for row numbers. `kept` has the previous run's choices."""
    if found := [name for name in kept or () if name in names]:
        return found[0]
    if found := [name for known in ID_COLUMNS for name in names if name.lower() == known]:
        return found[0]
    # A column such as `Contact ID` or `cust_no` holds the ids if it is filled and unique.
    likely = [name for name in names if RECORD_ID.fullmatch(name.strip())]
    if not likely or (kept and None in kept):
        return None
    hashes = {name: pl.Series(dtype=pl.UInt64) for name in likely}
    for batch in batches:
        for name in list(hashes):
            cells = batch.to_series(names.index(name))
            hashes[name].append(cells.hash())
            if (cells.str.strip_chars() == "").any():
                del hashes[name]
    return next((name for name in hashes if hashes[name].is_unique().all()), None)
