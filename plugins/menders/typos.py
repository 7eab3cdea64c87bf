"""Finds and corrects words that are one edit from another member's word."""

import numpy as np
import polars as pl

from pipeline.api import Array, Table, as_date, distinct, folded, lower_case

from .edits import one_edit_apart
from .suspects import in_the_same_case, no_corrections
from .words import LETTERS, words

MIN_WORD_LENGTH, MAX_CELL_BYTES = 4, 300
MIN_CELL_SIMILARITY = 75


def near_words(spellings: Table) -> Table:
    """Pair each word that only one member has with the commonest word one edit away.

    A word with two equally common candidates is left out.
    """
    rows = np.flatnonzero((spellings["text"].str.len_bytes() <= MAX_CELL_BYTES).to_numpy())
    by_votes = spellings["group"].to_numpy() * 2**32 - spellings["votes"].to_numpy()
    rows = rows[np.argsort(by_votes[rows], kind="stable")]
    disputed = _disputed_words(spellings["text", "group", "votes"].gather(rows))
    row, votes, first = (disputed[name].to_numpy() for name in ("row", "votes", "first"))
    one, other = _alike(disputed)  # rows of `disputed`, whose `row` is one of `rows`
    # A word is no typo for one that its own cell has too.
    held = (row * len(row) + first)[first != np.arange(len(row))]
    is_own = pl.Series(row[one] * len(row) + other).is_in(pl.Series(held).implode()).to_numpy()
    one, other = one[~is_own], other[~is_own]

    most = np.zeros(len(row))
    np.maximum.at(most, one, votes[other])
    is_best = votes[other] == most[one]
    is_chosen = is_best & (np.bincount(one, is_best)[one] == 1)

    def described(some: Array) -> Table:
        cells = spellings["record", "column", "text"].gather(rows[row[some]])
        return cells.hstack(disputed["written", "word", "votes"].gather(some))

    theirs = described(other[is_chosen]).rename("{}2".format)
    return described(one[is_chosen]).hstack(theirs).with_columns(variant=_is_variant())


def _disputed_words(spellings: Table) -> Table:
    """Return each `word` that not all of its `group` has, with its `votes` and its cell's `row`.

    `first` is the position of the word's first occurrence in its group.
    """
    written = words(spellings["text"]).filter(pl.col("word").str.len_chars() >= MIN_WORD_LENGTH - 1)
    if not written["row"].is_sorted():
        written = written.sort("row", maintain_order=True)
    row, word = written["row"].to_numpy().astype(np.int64), lower_case(written["word"])
    groups, voters = spellings["group"].rle_id(), spellings["votes"].to_numpy()
    group = groups.gather(row)
    firsts, which = distinct((word.hash() ^ group.hash()).to_numpy())
    votes = np.bincount(which, voters[row])[which]
    is_disputed = votes != np.bincount(groups.to_numpy(), voters)[group.to_numpy()]
    first = np.cumsum(is_disputed)[firsts[which]] - 1
    found = {"written": written["word"], "word": word, "votes": votes, "first": first}
    return Table({"row": row, "group": group, **found}).filter(is_disputed)


def _alike(disputed: Table) -> tuple[Array, Array]:
    """Pair each word with one vote with the other cells' words that are one edit away."""
    row, group, votes, first = (
        disputed[name].to_numpy() for name in ("row", "group", "votes", "first")
    )
    firsts = np.flatnonzero(first == np.arange(len(first)))
    near = one_edit_apart(disputed["word"].gather(firsts), group[firsts], votes[firsts] == 1)
    one, other = firsts[near[0]], firsts[near[1]]
    is_long = disputed["word"].gather(other).str.len_chars().to_numpy() >= MIN_WORD_LENGTH
    kept = (row[one] != row[other]) & is_long
    return one[kept], other[kept]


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
    if pairs.is_empty():
        return no_corrections(pairs)
    mine, theirs = pl.col("word"), pl.col("word2")
    is_number = mine.str.contains(r"^\d")
    with_prefix = mine.str.ends_with(theirs) | theirs.str.ends_with(mine)  # such as a country code
    numbers = pairs.filter(is_number, pl.col("votes2") > 1, ~with_prefix)
    typos = _in_similar_cells(_without_accents_and_dates(_outside_codes(pairs.filter(~is_number))))
    cell = ["record", "column"]
    right = in_the_same_case(typos, typos["written2"])
    typos = typos.select(*cell, "text", "written", right=right)
    corrections = pl.concat([numbers.select(*cell, value="text2"), _rewritten(typos)])
    return corrections.with_columns(reason=pl.lit("typo"))


def _rewritten(typos: Table) -> Table:
    """Return each cell's `value`, with the `right` word for each one that is `written` wrongly."""
    cell, text, written = ["record", "column"], pl.col("text"), pl.col("written")
    mended = text.str.replace_all(written, pl.col("right"), literal=True)
    is_alone = (
        pl.col("record").cast(pl.UInt64) * 2**32 + pl.col("column").to_physical()
    ).is_unique()
    is_plain = typos.select(is_alone & (text.str.count_matches(written, literal=True) == 1))
    plain = typos.filter(is_plain.to_series()).select(*cell, value=mended)
    if plain.height == typos.height:
        return plain
    typos = typos.filter(~is_plain.to_series())
    by_pieces = (
        typos.unique(cell)
        .select(*cell, written=text.str.extract_all(rf"{LETTERS}|\w+|\W+"))
        .explode("written")
        .join(typos, on=[*cell, "written"], how="left", maintain_order="left")
        .group_by(cell)
        .agg(value=pl.coalesce("right", "written"))
        .with_columns(pl.col("value").list.join(""))
    )
    return pl.concat([plain, by_pieces])


def _outside_codes(pairs: Table) -> Table:
    """Drop the words that are part of a code, such as XBRA-40 or 12-ABCD."""
    has_code = pl.col("text").str.contains(r"\d-|\p{Lu}-?\d")
    codes = pl.col("text").str.extract_all(r"[\w-]*\d-[\w-]*|[\w-]*\p{Lu}-?\d[\w-]*").list.join(" ")
    beside = pairs.filter(has_code).filter(~codes.str.contains(pl.col("written"), literal=True))
    return pl.concat([pairs.filter(~has_code), beside])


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
    closer = _distances(after, model) <= _distances(before, model)
    return pl.concat([plain, pairs.filter((likeness >= MIN_CELL_SIMILARITY) & closer)])


def _distances(one: pl.Series, other: pl.Series) -> Array:
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    return np.asarray(process.cpdist(one.to_list(), other.to_list(), scorer=OSA.distance))
