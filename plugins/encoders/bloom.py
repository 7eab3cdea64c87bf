"""The encoder that turns each record into a Bloom filter, keyed by a shared secret."""

import functools
import hashlib
import os
from pathlib import Path

import polars as pl

from pipeline.api import Encoder, Mistake, Settings, Table, Work, read_lines

from .filters import key_check, make_filters

SHORTEST_SECRET, VARIABLE = 16, "DWM_SECRET"


class BloomSettings(Settings):
    secret_file: str | None = None
    """A file whose first line is the secret. By default it is in the variable DWM_SECRET."""


class Bloom(Encoder):
    """One keyed Bloom filter for each record, of the pairs of letters in all of its words."""

    name = "bloom"
    settings: BloomSettings

    def fit(self, work: Work) -> str:
        return key_check(self._secret())

    def encode(self, cells: Table) -> pl.Series:
        # Each worker reads the secret itself, so that it is never sent in a task.
        if key_check(secret := self._secret()) != self.model:
            raise Mistake("The secret has changed, or a worker has another. Give all the same.")
        return make_filters(cells, secret)

    def _secret(self) -> bytes:
        secret = os.getenv(VARIABLE, "")
        name = self.settings.secret_file
        if name is not None:
            if not Path(name).is_file():
                raise Mistake("There is no such secret file. Check --secret-file.")
            secret = next(read_lines(Path(name)), (0, ""))[1]
        if len(secret := secret.strip()) < SHORTEST_SECRET:
            raise Mistake(
                f"Encoding needs a secret of at least {SHORTEST_SECRET} characters. "
                f"Name a file with --secret-file, or set {VARIABLE}."
            )
        return _derive_key(secret)


@functools.lru_cache(maxsize=1)
def _derive_key(secret: str) -> bytes:
    """Derive the key with scrypt, which makes guessing the secret slow."""
    return hashlib.scrypt(secret.encode(), salt=b"bloom1", n=2**14, r=8, p=1)
