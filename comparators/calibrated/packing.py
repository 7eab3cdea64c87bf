"""A batch of pairs as the flat arrays that the aligner takes."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from pipeline.api import Array, Pairs, Shape, Table, shape_of

if TYPE_CHECKING:
    from .profile import Profile

# A field is a column and a slot: a word's place among its cell's words, or another token's shape.
SLOTS, LEADING_SLOTS = 10, 3
_SLOT_OF_WORD = np.array([0, 1, 2, 3, 3, 3, 4])
_SLOT_OF_SHAPE = np.array([0, 5, 6, 7, 8, 9, 9])


class Tokens(NamedTuple):
    starts: Array  # of each record
    word: Array
    column: Array
    place: Array  # in its cell
    alone: Array  # in its cell
    emphasis: Array
    share: Array  # a word that a record repeats in several columns counts once in all
    field: Array
    survival: Array  # how often such a token is found again in a duplicate


class Words(NamedTuple):
    number: Array
    starts: Array
    letters: Array
    shape: Array
    rarity: Array
    established: Array  # too frequent to be a slip
    value: Array  # of a number
    alphabet: int


class Packed(NamedTuple):
    left: Array
    right: Array
    tokens: Tokens
    words: Words


def pack(pairs: Pairs, profile: Profile) -> Packed:
    table = pairs.tokens
    records, ends = np.unique(pairs.members.to_numpy(), return_inverse=True)
    word, words = vocabulary(table, profile.records)
    column, place, length, slot = places(table, words.shape[word])
    field = profile.field_numbers(table["column"].dtype)[column, slot]
    tokens = Tokens(
        starts=np.append(np.searchsorted(table["record"].to_numpy(), records), table.height),
        word=word,
        column=column,
        place=place,
        alone=length == 1,
        emphasis=(1 / np.sqrt((1 + place / 6) * (1 + length / 8))).astype(np.float32),
        share=table.select(1 / pl.len().over("record", "token"))
        .to_series()
        .to_numpy()
        .astype(np.float32),
        field=field,
        survival=profile.survival(words.number, word, field),
    )
    left, right = np.split(ends, 2)
    return Packed(left, right, tokens, words)


def vocabulary(tokens: Table, records: int) -> tuple[Array, Words]:
    """Each row's index among the distinct tokens, and what those look like."""
    distinct = tokens.select("token", "text", "frequency").unique("token").sort("token")
    index = distinct.select("token", word=pl.int_range(pl.len(), dtype=pl.Int32))
    word = tokens.select("token").join(index, on="token", maintain_order="left")["word"]
    text, crowd = pl.col("text"), records + 300  # in a small table, nothing is known to be common
    described = distinct.select(
        end=text.str.len_chars().cast(pl.Int64).cum_sum(),
        shape=shape_of(text),
        rarity=((1 + crowd / pl.col("frequency")).log() / np.log(1 + crowd)).cast(pl.Float32),
        established=pl.col("frequency") > 2,
        value=text.str.strip_suffix("°").cast(pl.Float64, strict=False).fill_null(np.nan),
    )
    end, *columns = (series.to_numpy(writable=True) for series in described)
    letters = np.frombuffer(distinct["text"].str.join().item().encode("utf-32-le"), np.uint32)
    shape, rarity, established, value = columns
    words = Words(
        distinct["token"].to_numpy(writable=True),
        np.append(0, end),
        letters,
        shape,
        rarity,
        established,
        value,
        int(letters.max(initial=0)) + 1,
    )
    return word.to_numpy(writable=True), words


def places(tokens: Table, shapes: Array) -> tuple[Array, Array, Array, Array]:
    """Each token's column, place in its cell, the cell's length, and its slot."""
    column = tokens["column"].to_physical().to_numpy().astype(np.int32)
    record, rows = tokens["record"].to_numpy(), np.arange(tokens.height)
    is_first = np.ones(tokens.height, bool)
    is_first[1:] = (column[1:] != column[:-1]) | (record[1:] != record[:-1])
    cell = np.cumsum(is_first) - 1
    first = rows[is_first][cell]
    is_word = shapes == Shape.WORD
    words_before = np.cumsum(is_word) - is_word
    among_words = np.minimum(words_before - words_before[first], len(_SLOT_OF_WORD) - 1)
    slot = np.where(is_word, _SLOT_OF_WORD[among_words], _SLOT_OF_SHAPE[shapes])
    return column, (rows - first).astype(np.int32), np.bincount(cell)[cell], slot
