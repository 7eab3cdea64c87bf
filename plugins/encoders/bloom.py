"""Keyed Bloom filters of letter pairs (Schnell and others' cryptographic long-term keys).

A filter is written `bloom1.CHECK.BITS`, where CHECK is the same only for the same secret.
"""

import base64
import functools
import hashlib
import hmac
import os
from pathlib import Path

import numpy as np
import polars as pl

from pipeline.api import (
    Array,
    Encoder,
    Mistake,
    Rows,
    Settings,
    Table,
    Work,
    folded,
    is_filler,
    read_lines,
    ungarbled,
)

from ..blockers.shared_terms import SharedTerms

BITS, BITS_FOR_A_PAIR = 1024, 8
SHORTEST_SECRET, VARIABLE = 16, "DWM_SECRET"
FILTER = r"^bloom1\.([a-p]{4})\.([A-Za-z0-9+/]{171}=)$"
BAND = 2  # characters, of six bits each


class BloomSettings(Settings):
    secret_file: str | None = None
    """A file whose first line is the secret. By default it is in the variable DWM_SECRET."""


class Bloom(Encoder):
    """One keyed Bloom filter for each record, of the pairs of letters in all of its words."""

    name = "bloom"
    settings: BloomSettings

    def fit(self, work: Work) -> str:
        return _check(self._secret())

    def encode(self, cells: Table) -> pl.Series:
        # Each worker reads the secret for itself, so that it is in no task that is sent.
        if _check(secret := self._secret()) != self.model:
            raise Mistake("The secret has changed, or a worker has another. Give all the same.")
        return _filters(cells, secret)

    def _secret(self) -> bytes:
        secret, name = os.getenv(VARIABLE, ""), self.settings.secret_file
        if name is not None:
            if not Path(name).is_file():
                raise Mistake("There is no such secret file. Check --secret-file.")
            secret = next(read_lines(Path(name)), (0, ""))[1]
        if len(secret := secret.strip()) < SHORTEST_SECRET:
            raise Mistake(
                f"Encoding needs a secret of at least {SHORTEST_SECRET} characters. "
                f"Name a file with --secret-file, or set {VARIABLE}."
            )
        return _stretched(secret)


class BloomBands(SharedTerms):
    """Ranks encoded records by how many short stretches of their filters are equal."""

    name = "bloom-bands"

    @classmethod
    def sample(cls, table: Table) -> Table:
        return encoded_sample(table)

    def terms(self, work: Work) -> Rows:
        check_filters(work)

        def bands(part: Table) -> Table:
            bits = _column(part).str.extract(FILTER, 2)
            found = (
                part.select("record", text=f"{start} " + bits.str.slice(start, BAND))
                for start in range(0, BITS // 6, BAND)
            )
            return pl.concat(found).filter(~pl.col("text").str.ends_with(" AA"))  # no bit is set

        return work.records.select("cells").map(bands)


@functools.lru_cache(maxsize=1)
def _stretched(secret: str) -> bytes:
    """Slow to work out, so that guessing the secret is slow."""
    return hashlib.scrypt(secret.encode(), salt=b"bloom1", n=2**14, r=8, p=1)


def _check(key: bytes) -> str:
    return "".join(chr(ord("a") + byte % 16) for byte in hmac.digest(key, b"check", "sha256")[:4])


def _filters(cells: Table, key: bytes) -> pl.Series:
    @functools.cache
    def bits(pair: str) -> int:
        places = np.frombuffer(hmac.digest(key, pair.encode(), "sha256"), "<u2")[:BITS_FOR_A_PAIR]
        return sum({1 << int(place) % BITS for place in places})

    def encoded(text: str) -> str:
        found = functools.reduce(
            int.__or__, (bits(text[at : at + 2]) for at in range(len(text) - 1)), 0
        )
        return f"bloom1.{check}.{base64.b64encode(found.to_bytes(BITS // 8)).decode()}"

    check, each = _check(key), [pl.nth(number) for number in range(cells.width)]
    cells = Table(list(map(ungarbled, cells)))
    joined = pl.concat_str(
        [pl.when(~is_filler(one)).then(one) for one in each], separator=" ", ignore_nulls=True
    )
    # The separators in a date or a phone are no part of it.
    words = (
        folded(joined).str.replace_all(r"(\d)[./-](\d)", "${1}${2}").str.extract_all(r"\w+").list
    )
    texts = cells.select(pl.when(words.len() > 0).then(" " + words.join(" ") + " ").fill_null(""))
    return pl.Series(map(encoded, texts.to_series()), dtype=pl.String)


def encoded_sample(table: Table) -> Table:
    return table.select("id", filter=_filters(table.drop("id"), b"a secret for trying it out"))


def filter_bits(records: Table) -> Array:
    """A row of 64-bit words for each record."""
    content = _column(records).str.extract(FILTER, 2).str.decode("base64")
    return np.frombuffer(b"".join(content), np.uint64).reshape(-1, BITS // 64)


def _column(records: Table) -> pl.Series:
    return records["cells"].struct.field("filter")


def check_filters(work: Work) -> None:
    if "filter" not in work.columns:
        raise Mistake("The input has no column 'filter'. Give it the folders that Encode wrote.")
    checks = work.collect(
        work.records.map(lambda part: _column(part).str.extract(FILTER, 1).unique().to_frame())
    )
    if checks["filter"].has_nulls():
        raise Mistake(
            "A cell of the column 'filter' is not as Encode wrote it. Ask for the file again."
        )
    if checks.n_unique() > 1:
        raise Mistake("The files were encoded with different secrets. Encode both with the same.")
