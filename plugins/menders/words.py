"""Splits cells into words, and counts each word's frequency in its column."""

import polars as pl

from pipeline.api import Stored, Table, Work, cells_of

# Only scripts with upper and lower case. In the others, one edit makes another word.
LETTERS = r"\b[\p{Lu}\p{Ll}][\p{Lu}\p{Ll}\p{M}]*"
PHONE_OR_ID = r"^\+?[ ()/-]*(\d[ ()/-]*){7,}$"
KEYS = 2**63


def words(texts: pl.Series) -> Table:
    """Return each `word` of each `row`: its runs of letters, or all digits of a long number."""
    rows = texts.to_frame("word").with_row_index("row")
    text = pl.col("word")
    is_number = texts.str.contains(PHONE_OR_ID)
    numbers = rows.filter(is_number)
    lettered = rows.filter(~is_number).with_columns(text.str.extract_all(LETTERS)).explode("word")
    return pl.concat([lettered.drop_nulls(), numbers.with_columns(text.str.replace_all(r"\D", ""))])


def word_counts(work: Work, columns: list[str]) -> Stored:
    """Count the words that occur more than once in each of these columns."""

    def count(part: Table) -> Table:
        counts = [Table(schema={"key": pl.UInt64, "len": pl.UInt32})]
        for number, (name, cells) in enumerate(cells_of(part).items()):
            if name not in columns:
                continue
            texts = cells.filter(cells != "").to_frame("text").group_by("text").len()
            split = words(texts["text"].str.to_lowercase())
            key = _key(split["word"], number)
            counts.append(Table({"key": key, "len": texts["len"].gather(split["row"])}))
        return pl.concat(counts).group_by("key").sum()

    def total(part: Table) -> Table:
        return part.group_by("key").sum().filter(pl.col("len") > 1)

    side = work.records.select("cells").map(count).by_range("key", KEYS)
    return work.save(work.group(total, side), key="key")


def counted(counts: Stored, *asked: tuple[pl.Series, pl.Series]) -> list[pl.Series]:
    """Return the frequencies for each pair of a series of words and a series of their columns.

    All the series must be equally long.
    """
    keys = [_key(word, column.to_physical().cast(pl.UInt64)) for word, column in asked]
    frequencies = counts.get("len", pl.concat(keys)).fill_null(1)
    length = len(keys[0])
    return [frequencies.slice(number * length, length) for number in range(len(keys))]


def _key(word: pl.Series, column: pl.Series | int) -> pl.Series:
    return (word.hash() ^ column) & (KEYS - 1)
