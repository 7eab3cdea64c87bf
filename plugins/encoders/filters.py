"""Keyed Bloom filters of letter pairs (Schnell and others' cryptographic long-term keys).

A filter is written `bloom1.CHECK.BITS`, where CHECK is the same only for the same secret.
The `bloom` encoder writes these, and the `bloom-bands` blocker and `dice` comparator read them.
"""

import base64
import functools
import hmac

import numpy as np
import polars as pl

from pipeline.api import Array, Mistake, Table, Work, folded, is_filler, ungarbled

BITS, BITS_FOR_A_PAIR = 1024, 8
FILTER = r"^bloom1\.([a-p]{4})\.([A-Za-z0-9+/]{171}=)$"


def key_check(key: bytes) -> str:
    """Return four letters that show whether two files used the same key, without revealing it."""
    return "".join(chr(ord("a") + byte % 16) for byte in hmac.digest(key, b"check", "sha256")[:4])


def make_filters(cells: Table, key: bytes) -> pl.Series:
    """Return each record's filter as text."""

    @functools.cache
    def bits(pair: str) -> int:
        positions = np.frombuffer(hmac.digest(key, pair.encode(), "sha256"), "<u2")[
            :BITS_FOR_A_PAIR
        ]
        return sum({1 << int(position) % BITS for position in positions})

    def encoded(text: str) -> str:
        bit_set = functools.reduce(
            int.__or__, (bits(text[at : at + 2]) for at in range(len(text) - 1)), 0
        )
        return f"bloom1.{check}.{base64.b64encode(bit_set.to_bytes(BITS // 8)).decode()}"

    check = key_check(key)
    each = [pl.nth(number) for number in range(cells.width)]
    cells = Table(list(map(ungarbled, cells)))
    joined = pl.concat_str(
        [pl.when(~is_filler(one)).then(one) for one in each], separator=" ", ignore_nulls=True
    )
    # Separators in a date or a phone number are dropped, so that its format does not matter.
    words = (
        folded(joined).str.replace_all(r"(\d)[./-](\d)", "${1}${2}").str.extract_all(r"\w+").list
    )
    texts = cells.select(pl.when(words.len() > 0).then(" " + words.join(" ") + " ").fill_null(""))
    return pl.Series(map(encoded, texts.to_series()), dtype=pl.String)


def encoded_sample(table: Table) -> Table:
    """Return the conformance kit's table in encoded form."""
    return table.select("id", filter=make_filters(table.drop("id"), b"a secret for trying it out"))


def filter_bits(records: Table) -> Array:
    """Return each record's filter as a row of 64-bit words."""
    content = filter_column(records).str.extract(FILTER, 2).str.decode("base64")
    return np.frombuffer(b"".join(content), np.uint64).reshape(-1, BITS // 64)


def filter_column(records: Table) -> pl.Series:
    return records["cells"].struct.field("filter")


def check_filters(work: Work) -> None:
    """Raise `Mistake` unless all records have valid filters that were made with one secret."""
    if "filter" not in work.columns:
        raise Mistake("The input has no column 'filter'. Give it the folders that Encode wrote.")
    checks = work.collect(
        work.records.map(
            lambda part: filter_column(part).str.extract(FILTER, 1).unique().to_frame()
        )
    )
    if checks["filter"].has_nulls():
        raise Mistake(
            "A cell of the column 'filter' is not as Encode wrote it. Ask for the file again."
        )
    if checks.n_unique() > 1:
        raise Mistake("The files were encoded with different secrets. Encode both with the same.")
