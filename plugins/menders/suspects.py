"""Finds cells that look like entry errors next to the other cells of their cluster.

The tables that this package passes around have these rows:

- A cell has `record`, `source`, `cluster`, `column`, `text` and `group`, which is one column of
  one cluster.
- A spelling is the first cell with some lower-case text (`folded`) in a group. `votes` counts the
  cells that have this text.
- A suspect has the wrong `word`, and the right `word2` with its `votes2`. It is a `variant` if two
  correct words often differ in that way.
"""

import numpy as np
import polars as pl

from pipeline.api import Table, distinct, is_filler, lower_case

from .words import LETTERS, words


def misplaced(cells: Table, spellings: Table) -> Table:
    """Return corrections that move a value to the column in which several members have it.

    A member of the same source must have it there, since sources may use columns differently.
    """
    _, value = distinct((spellings["folded"].hash() ^ spellings["cluster"].hash()).to_numpy())
    spellings = spellings.with_columns(value=value).filter(np.bincount(value)[value] > 1)
    usual = spellings.filter(pl.col("votes") > 1, pl.col("text").str.len_chars() > 2)
    lone = spellings.filter(pl.col("value").is_in(usual["value"].implode()), votes=1)
    if lone.is_empty():
        return no_corrections(lone)
    cells = cells.filter(pl.col("cluster").is_in(lone["cluster"].implode()))
    held = cells.with_columns(folded=pl.col("text").str.to_lowercase())
    homes = held.join(usual, on=["cluster", "column", "folded"], how="semi")
    homes = homes.select("cluster", "source", "folded", home="column").unique()
    moves = lone.join(homes, on=["cluster", "source", "folded"])
    moves = moves.filter(~pl.struct("record", "column").is_duplicated(), ~is_filler(pl.col("text")))
    moves = moves.filter(~pl.struct("record", "home").is_duplicated())
    taken = cells.filter(pl.col("record").is_in(moves["record"].implode()))
    while True:  # a value can move only if what is in its way moves too
        staying = taken.join(moves, on=["record", "column"], how="anti").select(
            "record", home="column"
        )
        free = moves.join(staying, on=["record", "home"], how="anti")
        if free.height == moves.height:
            break
        moves = free
    word = pl.col("folded").str.extract(LETTERS, 0)
    arriving = moves.select("record", column="home", value="text", word=word, away="column")
    leaving = moves.select("record", "column", value=pl.lit(""))
    return pl.concat([arriving, leaving], how="diagonal").with_columns(
        reason=pl.lit("wrong column")
    )


def respaced(spellings: Table) -> Table:
    """Return the suspects that differ from another member's cell only in their spaces."""
    squeezed = spellings["folded"].str.replace_all(" ", "", literal=True)
    _, which = distinct((squeezed.hash() ^ spellings["group"].hash()).to_numpy())
    alike = spellings.with_columns(squeezed=which).filter(np.bincount(which)[which] > 1)
    if alike.is_empty():
        return no_corrections(alike)
    pairs = alike.filter(votes=1).join(alike, on=["group", "squeezed"], suffix="2")
    numbers, numbers2 = (pl.col(name).str.extract_all(r"\d+") for name in ("folded", "folded2"))
    pairs = pairs.filter(pl.col("folded") != pl.col("folded2"), numbers == numbers2)
    mine, theirs = words(pairs["folded"]), words(pairs["folded2"])
    suspects = pairs.select(
        "record",
        "column",
        "votes2",
        variant=False,
        value=in_the_same_case(pairs, pairs["text2"]),
        word=_longest_own(mine, theirs, pairs.height),
        word2=_longest_own(theirs, mine, pairs.height),
        reason=pl.lit("split or joined"),
    )
    return suspects.drop_nulls().filter(~pl.struct("record", "column").is_duplicated())


def _longest_own(mine: Table, theirs: Table, rows: int) -> pl.Series:
    """Return each row's longest word that the other side lacks, or null."""
    own = mine.join(theirs, on=["row", "word"], how="anti")
    own = own.sort("row", pl.col("word").str.len_chars(), "word")
    longest = own.filter(pl.col("row").ne_missing(pl.col("row").shift(-1)))
    return pl.repeat(None, rows, dtype=pl.String, eager=True).scatter(*longest["row", "word"])


def no_corrections(cells: Table) -> Table:
    return cells.clear().select("record", "column", value="text", reason="text")


def in_the_same_case(pairs: Table, right: pl.Series) -> pl.Series:
    """Return what is `right` by `text2`, in the letter case of the `text` that it corrects."""
    text, other = pairs["text"], pairs["text2"]
    has_capitals, cased = text != lower_case(text), right.clone()
    for is_wanted, rewrite in (  # The last that fits is taken.
        (has_capitals & ~other.str.contains(r"\p{Ll}"), pl.first().str.to_titlecase()),
        # A lone word may have lost its capital.
        (~has_capitals & text.str.contains(r"\W"), pl.first().str.to_lowercase()),
        (has_capitals & ~text.str.contains(r"\p{Ll}"), pl.first().str.to_uppercase()),
    ):
        if len(rows := is_wanted.arg_true()):
            cased.scatter(rows, right.gather(rows).to_frame().select(rewrite).to_series())
    return cased
