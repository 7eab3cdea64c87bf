"""Finding an earlier run's records among the present ones."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from pipeline.files.past import Past
from pipeline.flow.rows import Rows, Table
from pipeline.flow.work import Work
from pipeline.phases.names import identities
from pipeline.protocols.tools import in_sample

SAMPLE = 2_000


def present(work: Work) -> Rows:
    columns = work.used_columns
    return work.records.map(lambda part: identities(part, columns))


@dataclass(frozen=True)
class Recognizer:
    """An id names the same record as before only if that still looks much as it did."""

    common_words: list[str]
    files: list[str] | None  # the sources, unless a column names them

    @classmethod
    def of(cls, work: Work) -> Self:
        chosen, columns = in_sample(pl.col("record"), SAMPLE, work.size), work.used_columns
        sample = work.collect(
            work.records.map(lambda part: identities(part.filter(chosen), columns))
        )
        counts = sample.select(word=_words("text").explode().drop_nulls()).group_by("word").len()
        common = counts.filter(pl.col("len") > max(5, sample.height / 50))["word"].to_list()
        facts = work.inputs["records"].facts
        return cls(common, None if facts["source_column"] else list(facts["id_columns"]))

    def by_id(self, now: Table, earlier: Table) -> Table:
        """Each earlier `row` that has a present `record`."""
        pairs = earlier.join(now, on="id", suffix=" now")
        fits = pl.col("source") == pl.col("source now")
        if self.files is not None:  # this month's file may have another name
            fits |= ~pl.col("source").is_in(self.files)
        pairs = pairs.filter(fits)
        unchanged = pl.col("text") == pl.col("text now")
        edited = pairs.filter(~unchanged).filter(self._alike()).sort("row", "record")
        found = pl.concat([pairs.filter(unchanged).sort("row", "record"), edited])
        return found.filter(pl.col("row").is_first_distinct())["row", "record"]

    def _alike(self) -> pl.Expr:
        """Whether half of the telling words of the shorter text are in the other."""
        common = pl.lit(self.common_words, pl.List(pl.String))
        old, new = (_words(name).list.set_difference(common) for name in ("text", "text now"))
        shared = old.list.set_intersection(new).list.len()
        return (shared > 0) & (2 * shared >= pl.min_horizontal(old.list.len(), new.list.len()))


def recognize(work: Work, past: Past) -> Rows:
    """Each earlier `row` and what it `was`, with its present `record` if it has one."""
    recognizer = Recognizer.of(work)
    earlier = work.load(past.rows()).map(
        lambda part: part.drop_nulls("entity").select("row", "source", "id", "text", was="entity")
    )

    def by_id(now: Table, before: Table) -> Table:
        found = recognizer.by_id(now, before).filter(pl.col("record").is_first_distinct())
        before = before.join(found, on="row", how="left")
        unfound = pl.when(pl.col("record").is_null()).then("text")
        left_over = now.join(found, on="record", how="anti")["record", "text"]
        return pl.concat(
            [before.select("row", "was", "record", unfound), left_over], how="diagonal"
        )

    def by_text(part: Table) -> Table:
        copy = pl.int_range(pl.len()).over("text").alias("copy")
        waiting = part.drop_nulls("text")
        before, now = (
            waiting.drop_nulls(key).sort(key).select(*columns, key, "text", copy)
            for key, columns in (("row", ["was"]), ("record", []))
        )
        found = before.join(now, on=["text", "copy"], how="left")
        return pl.concat(
            one["row", "was", "record"] for one in (part.filter(pl.col("text").is_null()), found)
        )

    key = pl.coalesce("id", "text")
    first = work.group(by_id, present(work).by(key), earlier.by(key))
    return work.group(by_text, first.by(pl.coalesce("text", pl.col("row").cast(pl.String))))


def _words(column: str) -> pl.Expr:
    # In a script without spaces, each character has to serve as a word.
    pattern = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\w--\p{Han}]+"
    return pl.col(column).str.to_lowercase().str.extract_all(pattern).list.unique()
