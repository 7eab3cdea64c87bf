"""Salted hashes by which a record that has left the input is recognised if it returns.

They are stored, so they must not change between releases, as Polars' own hash may.
"""

import functools
import hashlib

import polars as pl

from pipeline.reidentification.shared_columns import CELLS, joined
from pipeline.workspace.previous_run import BETWEEN_CELLS

CONTENT = joined(CELLS)  # ignores blank cells, and the order and names of columns


def fingerprint_of(salt: str, kind: str) -> pl.Expr:
    """Hash `text` alone (kind `content`), or with `id` (kind `with_id`, null if no id)."""
    hashed = CONTENT if kind == "content" else pl.col("id") + 2 * BETWEEN_CELLS + CONTENT
    return hashed.map_batches(functools.partial(_salted, salt.encode()), pl.UInt64)


def fingerprints_of(salt: str) -> pl.Expr:
    """Return both hashes of a record, as a struct."""
    return pl.struct(fingerprint_of(salt, kind).alias(kind) for kind in ("content", "with_id"))


def _salted(salt: bytes, texts: pl.Series) -> pl.Series:
    def digest(text: str) -> int:
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8, key=salt).digest())

    return pl.Series([None if text is None else digest(text) for text in texts], dtype=pl.UInt64)
