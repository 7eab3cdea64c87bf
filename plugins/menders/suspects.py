"""Cells that look like slips beside the other members' cells.

They have `record`, `source`, `cluster`, `column`, a number for the `group` of the last two, `text`,
the text `folded` to lower case, one for that `spelling` in the group, and its `votes`.

A suspect names its `wrong` word and the `right` one, so that their frequencies can decide. It has
either the cell's new `value`, or the word as it was `written` and as it is `corrected`.
"""

import numpy as np
import polars as pl

from pipeline.api import Array, Table, is_filler

# Only scripts with cases: in others, one character more or less is another word.
LETTERS = r"\b[\p{Lu}\p{Ll}][\p{Lu}\p{Ll}\p{M}]*"
# A phone or an id. A date, an amount or a short number may well differ in one digit.
LONG_NUMBER = r"^\+?[ ()/-]*(\d[ ()/-]*){7,}$"
DATE_OR_AMOUNT = r"^(\d{1,4}[/-]\d\d?[/-]\d{1,4}|[-+ ]*\d{7,8})$|000$"
SHORTEST_RIGHT, LONGEST_CELL, MOST_SPELLINGS = 4, 300, 50
LEAST_CONTEXT = 75


def words(texts: pl.Series) -> Table:
    """Each `word` of each `row`: its runs of letters, or all the digits of a long number."""
    rows, text = texts.to_frame("word").with_row_index("row"), pl.col("word")
    is_number = texts.str.contains(LONG_NUMBER)
    numbers = rows.filter(is_number).filter(~text.str.contains(DATE_OR_AMOUNT))
    lettered = rows.filter(~is_number).with_columns(text.str.extract_all(LETTERS)).explode("word")
    return pl.concat([lettered.drop_nulls(), numbers.with_columns(text.str.replace_all(r"\D", ""))])


def misplaced(cells: Table) -> Table:
    """A value that several members have in another column. Another source may keep it there."""
    value = pl.col("folded").hash() ^ pl.col("cluster").hash()
    lone = cells.filter(votes=1).select(value).to_series()
    cells, every = cells.filter(value.is_in(lone.implode())), cells
    usual = cells.filter(pl.col("votes") > 1, pl.col("text").str.len_chars() > 2)
    usual = usual.select("cluster", "source", "folded", home="column").unique()
    moves = cells.filter(votes=1).join(usual, on=["cluster", "source", "folded"])
    moves = moves.filter(~pl.struct("record", "column").is_duplicated(), ~is_filler(pl.col("text")))
    moves = moves.filter(~pl.struct("record", "home").is_duplicated())
    taken = every.filter(pl.col("record").is_in(moves["record"].implode()))
    while True:  # a value can move only if what is in its way moves too
        staying = taken.join(moves, on=["record", "column"], how="anti").select(
            "record", home="column"
        )
        free = moves.join(staying, on=["record", "home"], how="anti")
        if free.height == moves.height:
            break
        moves = free
    word = pl.col("folded").str.extract(LETTERS, 0)
    arriving = moves.select("record", column="home", value="text", moved=word, away="column")
    leaving = moves.select("record", "column", value=pl.lit(""))
    return pl.concat([arriving, leaving], how="diagonal").with_columns(
        reason=pl.lit("wrong column")
    )


def respaced(cells: Table) -> Table:
    """A cell that is another member's but for its spaces."""
    squeezed = (
        pl.col("folded").str.replace_all(" ", "", literal=True).hash() ^ pl.col("group").hash()
    )
    cells = cells.with_columns(squeezed=squeezed)
    spellings = cells.unique("spelling")["squeezed"]
    cells = cells.filter(
        pl.col("squeezed").is_in(spellings.filter(spellings.is_duplicated()).implode())
    )
    others = cells.sort("record").unique("spelling", keep="first")
    pairs = cells.filter(votes=1).join(others, on=["group", "squeezed"], suffix="2")
    numbers, numbers2 = (pl.col(name).str.extract_all(r"\d+") for name in ("folded", "folded2"))
    pairs = pairs.filter(pl.col("folded") != pl.col("folded2"), numbers == numbers2)
    mine, theirs = (pl.col(name).str.extract_all(LETTERS) for name in ("folded", "folded2"))

    def longest(one: pl.Expr, other: pl.Expr) -> pl.Expr:
        by_length = pl.element().sort_by(pl.element().str.len_chars(), pl.element())
        return one.list.set_difference(other).list.eval(by_length).list.last()

    found = pairs.select(
        "record",
        "column",
        value="text2",
        votes="votes2",
        wrong=longest(mine, theirs),
        right=longest(theirs, mine),
        reason=pl.lit("split or joined"),
    )
    return found.drop_nulls().filter(~pl.struct("record", "column").is_duplicated())


def mistyped(cells: Table) -> Table:
    """A word that only one member has, one keystroke from a word that it lacks."""
    pairs, is_number = _near_words(cells), pl.col("word").str.contains(r"^\d")
    mine, theirs = pl.col("word"), pl.col("word2")
    with_prefix = mine.str.ends_with(theirs) | theirs.str.ends_with(mine)  # such as a country's
    numbers = pairs.filter(is_number, pl.col("votes2") > 1, ~with_prefix)
    lettered = _in_like_cells(pairs.filter(~is_number))
    found = (
        numbers.with_columns(value="text2"),
        lettered.with_columns(corrected=_in_the_same_case()),
    )
    return pl.concat(found, how="diagonal").select(
        *("record", "column", "text", "value", "written", "corrected"),
        votes="votes2",
        wrong="word",
        right="word2",
        reason=pl.lit("typo"),
    )


def _near_words(cells: Table) -> Table:
    """Each lone `word`, beside the clearly commonest `word2` that is one edit away."""
    cells = cells.filter(pl.col("text").str.len_bytes() <= LONGEST_CELL)
    cells = cells.sort("votes", descending=True, maintain_order=True)
    written = words(cells["text"]).filter(pl.col("word").str.len_chars() >= SHORTEST_RIGHT - 1)
    found = cells["record", "group", "column", "text"].gather(written["row"])
    found = found.with_columns(written=written["word"], word=written["word"].str.to_lowercase())
    is_lone = ~(pl.col("word").hash() ^ pl.col("group").hash()).is_duplicated()
    found = found.filter(pl.col("group").is_in(pl.col("group").filter(is_lone).implode()))
    spellings = found.group_by("group", "word").agg(
        pl.first("record", "column", "text", "written"), votes=pl.len()
    )
    spellings = spellings.filter(pl.len().over("group") <= MOST_SPELLINGS)
    length, length2 = (pl.col(name).str.len_chars().cast(pl.Int32) for name in ("word", "word2"))
    pairs = spellings.filter(votes=1).join(spellings, on="group", suffix="2")
    pairs = pairs.filter(
        pl.col("record") != pl.col("record2"),
        (length - length2).abs() <= 1,
        length2 >= SHORTEST_RIGHT,
    )
    own = found.select("record", "column", word2="word")
    pairs = pairs.filter(_edits(pairs["word"], pairs["word2"]) == 1)
    pairs = pairs.join(own, on=own.columns, how="anti")
    each = ["record", "column", "word"]
    pairs = pairs.filter(pl.col("votes2") == pl.max("votes2").over(each))
    return pairs.filter(~pl.struct(each).is_duplicated()).sort(each)


def _in_like_cells(pairs: Table) -> Table:
    """99 Mill Lane is no slip for 12 Hill Road, and the `oad` of `R oad` is none for `Road`."""
    from rapidfuzz import fuzz, process, utils

    mine, theirs = (pl.col(name).str.extract_all(r"\d+") for name in ("text", "text2"))
    strange = (a.list.set_difference(b).list.len() for a, b in ((mine, theirs), (theirs, mine)))
    pairs = pairs.filter(pl.min_horizontal(strange) == 0)
    mended = [
        text.replace(old, new) for text, old, new in pairs["text", "written", "written2"].rows()
    ]
    likeness = process.cpdist(
        mended,
        pairs["text2"].to_list(),
        scorer=fuzz.token_set_ratio,
        processor=utils.default_process,
    )
    before, after, model = (
        texts.str.to_lowercase().str.replace_all(" ", "", literal=True)
        for texts in (pairs["text"], pl.Series(mended, dtype=pl.String), pairs["text2"])
    )
    return pairs.filter(
        (likeness >= LEAST_CONTEXT) & (_edits(after, model) <= _edits(before, model))
    )


def _edits(one: pl.Series, other: pl.Series) -> Array:
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    return np.asarray(process.cpdist(one.to_list(), other.to_list(), scorer=OSA.distance))


def _in_the_same_case() -> pl.Expr:
    """The right word, in the case that the wrong one's cell is written in."""
    text, other, right = pl.col("text"), pl.col("text2"), pl.col("written2")
    return (
        pl.when(text == text.str.to_uppercase())
        .then(right.str.to_uppercase())
        .when((text == text.str.to_lowercase()) & (text != pl.col("written")))
        .then(right.str.to_lowercase())
        .when((other == other.str.to_uppercase()) & (text != text.str.to_lowercase()))
        .then(right.str.to_titlecase())
        .otherwise(right)
    )
