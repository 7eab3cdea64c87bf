"""Packs records into the compact form that the aligner reads."""

import numpy as np
import polars as pl

from pipeline.api import Array, Ragged, Table, cell_places, emphases, runs

from .token_layout import FULL, TOKEN, crowd_of


def pack(table: Table, size: int, facts: Array | int = 0) -> Table:
    """`record`, and its `tokens` and `letters` as bytes. `facts` has the number of each token's."""
    from .describing import describe

    tokens, starts = np.zeros(table.height, TOKEN), runs(table["record"].to_numpy())
    (place, length), frequency = cell_places(table), table["frequency"].to_numpy()
    crowd, tokens["fact"] = crowd_of(size), facts
    tokens["column"] = table["column"].to_physical().to_numpy()
    tokens["emphasis"] = FULL * emphases(place, length) + 0.5
    tokens["rarity"] = np.log(1 + crowd / frequency) * (FULL / np.log(1 + crowd)) + 0.5
    for name, counts in {"place": place, "cell_length": length, "frequency": frequency}.items():
        tokens[name] = np.minimum(counts, FULL)

    texts = Ragged.of(table["text"])
    letters = Ragged(np.zeros_like(starts), np.empty(len(texts.values), np.uint8))
    describe(texts, Ragged(starts, tokens), letters)
    return Table(
        {
            "record": table["record"].gather(starts[:-1]),
            "tokens": Ragged(starts, tokens).column(),
            "letters": letters.column(),
        }
    ).cast({"record": pl.UInt32})
