"""Splits cells into words, and counts each word's frequency in its column."""

import numpy as np
import polars as pl

from pipeline.api import Ragged, Rows, Stored, Table, Work, cells_of, distinct, ungarbled

from .dictionary import is_real

# Only scripts with upper and lower case. In the others, one edit makes another word.
LETTERS = r"\b[\p{Lu}\p{Ll}][\p{Lu}\p{Ll}\p{M}]*"
PHONE_OR_ID = r"^\+?[ ()/-]*(\d[ ()/-]*){7,}$"
KEYS = 2**63


def words(texts: pl.Series) -> Table:
    """Return each `word` of each `row`: its runs of letters, or all digits of a long number."""
    rows = texts.to_frame("word").with_row_index("row")
    text = pl.col("word")
    is_number = texts.str.contains(PHONE_OR_ID)
    is_ascii = texts.str.len_bytes() == texts.str.len_chars()
    lettered = _ascii_words(rows.filter(~is_number & is_ascii))
    if (others := rows.filter(~is_number & ~is_ascii)).height:
        others = others.with_columns(text.str.extract_all(LETTERS)).explode("word").drop_nulls()
        lettered = pl.concat([lettered, others])
    numbers = rows.filter(is_number).with_columns(text.str.replace_all(r"\D+", ""))
    return pl.concat([lettered, numbers])


def _ascii_words(rows: Table) -> Table:
    """Find what `LETTERS` would in ASCII text, several times as fast."""
    texts, blank = rows["word"], pl.Series([""])
    codes = Ragged.of(pl.concat([blank, texts, blank]).str.join(" ")).values
    is_letter = (codes | 0x20) - ord("a") < 26  # The bit gives lower case, and lesser bytes wrap.
    edges = np.flatnonzero(is_letter[1:] != is_letter[:-1]) + 1
    if not len(edges):
        return rows.clear()
    starts, ends = edges[::2], np.cumsum(texts.str.len_bytes().to_numpy() + 1, dtype=np.int64)
    found = {
        "row": rows["row"].to_numpy().repeat(np.diff(np.searchsorted(starts, ends), prepend=0)),
        # The edges cut the text into words and gaps in turn.
        "word": Ragged(edges, codes).column(pl.String).gather_every(2),
    }
    before = codes[starts - 1]  # Letters that follow a digit or an underscore start no word.
    return Table(found).filter((before - ord("0") > 9) & (before != ord("_")))


def word_counts(work: Work, columns: list[str], languages: tuple[str, ...]) -> Rows:
    """Count the words of each column that occur more than once, or are real in these languages."""

    def count(part: Table) -> Table:
        cells = cells_of(part)
        numbers = np.flatnonzero([name in columns for name in cells]).astype(np.uint64)
        texts = pl.concat([pl.Series(dtype=pl.String), *(cells[n] for n in cells if n in columns)])
        column = numbers.repeat(part.height)
        firsts, which = distinct(texts.hash().to_numpy() ^ column)
        split = words(ungarbled(texts.gather(firsts)).str.to_lowercase())
        rows = split["row"].to_numpy()
        keys = _key(split["word"], pl.Series(column[firsts][rows])).to_numpy()
        times = np.bincount(which)[rows]
        firsts, which = distinct(keys)
        found = {"key": keys[firsts], "len": np.bincount(which, times).astype(np.uint32)}
        return Table({**found, "real": is_real(split["word"].gather(firsts), languages)})

    def total(part: Table) -> Table:
        totals = part.group_by("key").agg(pl.sum("len"), pl.first("real"))
        return totals.filter((pl.col("len") > 1) | pl.col("real"))

    side = work.records.select("cells").map(count).by_range("key", KEYS)
    return work.group(total, side)


def counted(counts: Stored, *asked: tuple[pl.Series, pl.Series]) -> list[pl.Series]:
    """Return the frequencies for each pair of a series of words and a series of their columns.

    All the series must be equally long.
    """
    keys = [_key(word, column) for word, column in asked]
    frequencies = counts.get("len", pl.concat(keys)).fill_null(1)
    length = len(keys[0])
    return [frequencies.slice(number * length, length) for number in range(len(keys))]


def are_real(counts: Stored, word: pl.Series, column: pl.Series) -> pl.Series:
    return counts.get("real", _key(word, column)).fill_null(False)


def _key(word: pl.Series, column: pl.Series) -> pl.Series:
    return (word.hash() ^ column.to_physical().cast(pl.UInt64)) & (KEYS - 1)
