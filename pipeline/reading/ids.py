"""Which column holds a file's ids, where the user does not say."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from pipeline.flow.rows import Table
from pipeline.reading.headers import ID_COLUMNS

# A tax id or an order number is a fact about the thing, and so evidence, however unique it is.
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
    """Whether a name alone makes a column the ids."""
    return name is not None and name.lower() in ID_COLUMNS


def find_id_column(
    names: list[str], batches: Iterable[Table], kept: Sequence[str | None] | None
) -> str | None:
    """The column of ids, or None for row numbers. An earlier result's choices are `kept`."""
    if found := [name for name in kept or () if name in names]:
        return found[0]
    if found := [name for known in ID_COLUMNS for name in names if name.lower() == known]:
        return found[0]
    likely = [] if kept and None in kept else likely_ids(names)
    hashes: dict[str, list[pl.Series]] = {name: [] for name in likely}
    for batch in batches if likely else ():
        for name in list(hashes):
            cells = batch.to_series(names.index(name)).alias("id")
            hashes[name].append(cells.hash())
            if (cells.str.strip_chars() == "").any():
                del hashes[name]
    return next((name for name, some in hashes.items() if _are_distinct(some)), None)


def likely_ids(names: list[str]) -> list[str]:
    """The columns, such as `Contact ID` or `cust_no`, that are ids if unique and filled."""
    return [name for name in names if RECORD_ID.fullmatch(name.strip())]


def _are_distinct(hashes: list[pl.Series]) -> bool:
    return not hashes or bool(pl.concat(hashes).is_unique().all())
