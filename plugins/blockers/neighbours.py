"""Blocking by each record's nearest neighbours, with bounded work a record."""

import numpy as np
import polars as pl
from pydantic import Field

from pipeline.api import Blocker, Rows, Settings, Stored, Table, Work, scrambled, spans

COMMONEST = 12_000  # a more frequent token is a key only together with another
PAIRED_TOKENS = 6
TOKENS_WITH_VARIANTS = 12  # in a cell
HALF = 4


class NeighbourSettings(Settings):
    nearest: int = Field(default=8, ge=1, le=500)
    """How many of its nearest neighbours each record is compared with."""

    budget: int = Field(default=600, ge=10)
    """How many entries of the index a record may read, rarest keys first."""


class Neighbours(Blocker):
    """Compares each record with its nearest neighbours, and with a few further off."""

    name = "neighbours"
    settings: NeighbourSettings

    def candidates(self, work: Work) -> Rows:
        size, settings = work.size, self.settings
        sources = work.records if work.clean_sources else None
        keys = work.save(work.tokens.map(lambda tokens: _keys(tokens, size, sources)))
        index = work.save(work.group(_postings, keys.by_range("key", 2**63)), key="key")
        return keys.map(lambda part: _search(part, index, size, settings))


def _keys(tokens: Table, size: int, sources: Stored | None) -> Table:
    """`record`, `key`, `weight`, `mass` and `rival`. Records with one `rival` are never paired."""
    text, weight, cell = pl.col("text"), pl.col("weight"), ("record", "column")
    tokens = tokens.with_columns(
        place=pl.int_range(pl.len()).over(cell), length=pl.len().over(cell)
    )
    # The early words of a short cell say most about what the record is.
    tokens = tokens.with_columns(
        weight=1 / ((1 + pl.col("place") / 6) * (1 + pl.col("length") / 8)).sqrt(),
        following=pl.when(pl.col("place") + 1 < pl.col("length")).then(text.shift(-1)),
    )
    early = tokens.filter(pl.col("place") < TOKENS_WITH_VARIANTS)
    uncommon = pl.col("frequency") <= COMMONEST
    long = early.filter(uncommon, text.str.len_chars() > HALF)
    half = pl.max_horizontal(HALF, text.str.len_chars() // 2)
    found = [
        tokens.filter(uncommon).select("record", weight, key=text.hash()),
        early.drop_nulls("following").select(
            "record", weight * 0.6, key=(text + pl.col("following")).hash()
        ),
        long.select("record", weight * 0.3, key=text.str.head(half).hash(1)),
        long.select("record", weight * 0.3, key=text.str.tail(half).hash(2)),
        _token_pairs(tokens),
        # The whole record, so that copies meet even when all of their tokens are common.
        tokens.group_by("record").agg(weight=1.0, key=(text.hash(3) // 2**16).sum()),
    ]
    keys = pl.concat(found).with_columns(pl.col("key") // 2, weight.cast(pl.Float32))
    keys = keys.sort("record", maintain_order=True)

    rarity = (1 + (size + 300) / pl.col("frequency")).log()
    mass = tokens.group_by("record").agg(mass=(weight * rarity * 1024).cast(pl.Int64).sum() / 1024)
    rival = sources.get("source", mass["record"]).hash() if sources else mass["record"]
    mass = mass.with_columns(pl.col("mass").cast(pl.Float32), rival=rival.cast(pl.UInt64))
    return keys.join(mass, on="record", maintain_order="left")


def _token_pairs(tokens: Table) -> Table:
    """Two common tokens may be rare together."""
    common = (
        tokens.filter(pl.col("frequency") > 12)
        .select("record", "frequency", "token", "text")
        .unique(["record", "token"])
        .sort("record", "frequency", "text")
        .select(
            "record", key=pl.col("text").hash(4) // 2, rank=pl.int_range(pl.len()).over("record")
        )
        .filter(pl.col("rank") < PAIRED_TOKENS)
    )
    pairs = common.join(common, on="record", maintain_order="left_right").filter(
        pl.col("rank") < pl.col("rank_right")
    )
    return pairs.select("record", weight=0.15, key=pl.col("key") + pl.col("key_right"))


def _postings(keys: Table) -> Table:
    """Each shared key's records, in an order that their ids have no part in."""
    shared = keys.filter(pl.col("key").is_duplicated())
    ordered = shared.sort("key", scrambled(pl.col("record")), -pl.col("weight"))
    first = (pl.col("key") != pl.col("key").shift()) | (
        pl.col("record") != pl.col("record").shift()
    )
    return ordered.filter(first.fill_null(True))


def _search(keys: Table, index: Stored, size: int, settings: NeighbourSettings) -> Table:
    from .search import Keys, nearest

    postings = index.find(keys["key"])
    listed = postings["key"].to_numpy()
    distinct, which = np.unique(keys["key"].to_numpy(), return_inverse=True)
    starts, ends = (bound[which] for bound in spans(listed, distinct))
    own, others = (
        Keys(*(table[name].to_numpy() for name in Keys._fields)) for table in (keys, postings)
    )
    left, right = nearest(own, others, starts, ends, size, settings.nearest, settings.budget)
    return Table({"left": left, "right": right})
