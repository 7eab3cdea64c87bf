"""Finds and corrects words that are one edit from another member's word."""

import numpy as np
import polars as pl

from pipeline.api import Array, Table, as_date, distinct, folded

from .suspects import in_the_same_case
from .words import LETTERS, words

MIN_WORD_LENGTH, MAX_CELL_BYTES, MAX_SPELLINGS = 4, 300, 50
MIN_CELL_SIMILARITY = 75


def near_words(spellings: Table) -> Table:
    """Pair each word that only one member has with the commonest word one edit away.

    A word with two equally common candidates is left out.
    """
    spellings = spellings.filter(pl.col("text").str.len_bytes() <= MAX_CELL_BYTES)
    disputed = _disputed_words(spellings.sort("group", -pl.col("votes"), "record"))
    firsts = disputed.filter("first")
    firsts = firsts.filter(pl.len().over("group") <= MAX_SPELLINGS)
    length, length2 = (pl.col(name).str.len_chars().cast(pl.Int32) for name in ("word", "word2"))
    pairs = firsts.filter(votes=1).join(firsts, on="group", suffix="2")
    pairs = pairs.filter(
        pl.col("record") != pl.col("record2"),
        (length - length2).abs() <= 1,
        length2 >= MIN_WORD_LENGTH,
    )
    pairs = pairs.filter(edits(pairs["word"], pairs["word2"]) == 1)
    own = disputed.filter(~pl.col("first")).select("record", "column", word2="word")
    pairs = pairs.join(own, on=own.columns, how="anti")
    each = ["record", "column", "word"]
    pairs = pairs.filter(pl.col("votes2") == pl.max("votes2").over(each))
    return pairs.filter(~pl.struct(each).is_duplicated()).with_columns(variant=_is_variant())


def _disputed_words(spellings: Table) -> Table:
    """Return each `word` that not all of its group has, with its `votes`.

    `first` marks a word's first row in its group.
    """
    written = words(spellings["text"]).filter(pl.col("word").str.len_chars() >= MIN_WORD_LENGTH - 1)
    spellings = spellings.with_columns(all=pl.sum("votes").over("group"))
    rows = spellings["record", "group", "column", "text", "votes", "all"].gather(written["row"])
    rows = rows.with_columns(written=written["word"], word=written["word"].str.to_lowercase())
    firsts, which = distinct((rows["word"].hash() ^ rows["group"].hash()).to_numpy())
    rows = rows.with_columns(
        votes=np.bincount(which, rows["votes"])[which],
        first=firsts[which] == np.arange(len(which)),
    )
    return rows.filter(pl.col("votes") != pl.col("all"))


def _is_variant() -> pl.Expr:
    """Return whether both words may be right.

    A different ending may mark a gender or an abbreviation, and a different first letter of an
    email address may mark another person.
    """
    mine, theirs = pl.col("word"), pl.col("word2")
    stem, stem2 = mine.str.head(-1), theirs.str.head(-1)
    ending = (stem == stem2) | (stem == theirs) | (mine == stem2)
    initial = pl.col("text").str.contains("@", literal=True) & (
        pl.col("text").str.head(1) != pl.col("text2").str.head(1)
    )
    return (ending & ~mine.str.contains(r"^\d")) | initial


def corrected(pairs: Table) -> Table:
    """Return a correction for each cell in which these near words are typos."""
    mine, theirs = pl.col("word"), pl.col("word2")
    is_number = mine.str.contains(r"^\d")
    with_prefix = mine.str.ends_with(theirs) | theirs.str.ends_with(mine)  # such as a country code
    numbers = pairs.filter(is_number, pl.col("votes2") > 1, ~with_prefix)
    typos = _in_similar_cells(_without_accents_and_dates(_outside_codes(pairs.filter(~is_number))))
    cell = ["record", "column"]
    piece = rf"{LETTERS}|\w+|\W+"
    lettered = (
        typos.unique(cell)
        .select(*cell, written=pl.col("text").str.extract_all(piece))
        .explode("written")
        .join(
            typos.select(*cell, "written", right=in_the_same_case(pl.col("written2"))),
            on=[*cell, "written"],
            how="left",
            maintain_order="left",
        )
        .group_by(cell)
        .agg(value=pl.coalesce("right", "written"))
        .with_columns(pl.col("value").list.join(""))
    )
    corrections = pl.concat([numbers.select(*cell, value="text2"), lettered])
    return corrections.with_columns(reason=pl.lit("typo"))


def _outside_codes(pairs: Table) -> Table:
    """Drop the words that are part of a code, such as XBRA-40 or 12-ABCD."""
    codes = pl.col("text").str.extract_all(r"[\w-]*\d-[\w-]*|[\w-]*\p{Lu}-?\d[\w-]*").list.join(" ")
    return pairs.filter(~codes.str.contains(pl.col("written"), literal=True))


def _without_accents_and_dates(pairs: Table) -> Table:
    """Drop differences that are only accents, and those in dates, whose months look alike."""
    dated = pairs["text"].filter(pairs["text"].str.contains(r"(19|20)\d\d|-\d\d$")).to_frame()
    dates = dated.filter(as_date(pl.col("text"), day_first=True).is_not_null())["text"]
    pairs = pairs.filter(~pl.col("text").is_in(dates.implode()))
    mine, theirs = pl.col("word"), pl.col("word2")
    is_plain, is_plain2 = (one.str.len_bytes() == one.str.len_chars() for one in (mine, theirs))
    accented = pairs.filter(~is_plain2).filter(folded(mine) != folded(theirs))
    return pl.concat([pairs.filter(is_plain, is_plain2), accented])


def _in_similar_cells(pairs: Table) -> Table:
    """Keep the pairs whose cells are otherwise alike, and which the correction brings closer.

    So 99 Mill Lane is not corrected by 12 Hill Road, nor the `oad` of `R oad` by `Road`.
    """
    from rapidfuzz import fuzz, process, utils

    text, wrong, right = (pl.col(name) for name in ("text", "written", "written2"))
    pairs = pairs.with_columns(mended=text.str.replace_all(wrong, right, literal=True))
    is_plain = pl.col("mended") == pl.col("text2")  # as most are
    plain, pairs = pairs.filter(is_plain), pairs.filter(~is_plain)
    mine, theirs = (pl.col(name).str.extract_all(r"\d+") for name in ("text", "text2"))
    unshared = (a.list.set_difference(b).list.len() for a, b in ((mine, theirs), (theirs, mine)))
    pairs = pairs.filter(pl.min_horizontal(unshared) == 0)
    likeness = process.cpdist(
        pairs["mended"].to_list(),
        pairs["text2"].to_list(),
        scorer=fuzz.token_set_ratio,
        processor=utils.default_process,
    )
    before, after, model = (
        texts.str.to_lowercase().str.replace_all(" ", "", literal=True)
        for texts in pairs["text", "mended", "text2"]
    )
    closer = edits(after, model) <= edits(before, model)
    return pl.concat([plain, pairs.filter((likeness >= MIN_CELL_SIMILARITY) & closer)])


def edits(one: pl.Series, other: pl.Series) -> Array:
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    return np.asarray(process.cpdist(one.to_list(), other.to_list(), scorer=OSA.distance))
