"""Finding an earlier run's records among the present ones."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from pipeline.files.past import Columns, Past
from pipeline.flow.rows import Rows, Table
from pipeline.flow.work import Work
from pipeline.phases.names import BETWEEN_CELLS, identifier, known_columns
from pipeline.protocols.tools import in_sample

SAMPLE = 2_000
# Someone who has moved keeps little but a name. For an entity id that is enough.
FOR_AN_ENTITY, FOR_A_VERDICT = 0.25, 0.6


@dataclass(frozen=True)
class Recognizer:
    """An id names the same record as before only if that still looks much as it did."""

    common_words: list[str]
    files: list[str] | None  # the sources, unless a column names them

    @classmethod
    def of(cls, work: Work) -> Self:
        chosen, identities = in_sample(pl.col("record"), SAMPLE, work.size), identifier(work)
        sample = work.collect(work.records.map(lambda part: identities(part.filter(chosen))))
        counts = sample.select(word=_words("text").explode().drop_nulls()).group_by("word").len()
        common = counts.filter(pl.col("len") > max(5, sample.height / 50))["word"].to_list()
        facts = work.inputs["records"].facts
        return cls(common, None if facts["source_column"] else list(facts["id_columns"]))

    def by_id(self, now: Table, earlier: Table, least: float) -> Table:
        """Each present `record` that an earlier `row` may be, and whether it was `edited`."""
        pairs = earlier.join(now, on="id", suffix=" now")
        fits = pl.col("source") == pl.col("source now")
        if self.files is not None:  # this month's file may have another name
            fits |= ~pl.col("source").is_in(self.files)
        pairs = pairs.filter(fits).with_columns(edited=pl.col("text") != pl.col("text now"))
        found = (
            pairs.filter(~pl.col("edited")),
            pairs.filter("edited").filter(self._kept() >= least),
        )
        return pl.concat(found)["row", "record", "edited"].sort("edited", "row", "record")

    def _kept(self) -> pl.Expr:
        """The share of the shorter text's telling words that the other has."""
        common = pl.lit(self.common_words, pl.List(pl.String))
        old, new = (_words(name).list.set_difference(common) for name in ("text", "text now"))
        shorter = pl.min_horizontal(old.list.len(), new.list.len())
        return old.list.set_intersection(new).list.len() / shorter.clip(1)


def comparable(earlier: Columns, now: Columns) -> tuple[pl.Expr, pl.Expr]:
    """An earlier `text` and a present one, cut down to the columns that both have, in any order."""
    sides = (earlier, now), (now, earlier)
    shared = [
        [at for at, names in enumerate(one) if any({*names} & {*others} for others in other)]
        for one, other in sides
    ]
    renamed = 2 * len(shared[0]) <= min(len(earlier), len(now))

    def text(places: list[int]) -> pl.Expr:
        cells = pl.col("text").str.split(BETWEEN_CELLS)
        cells = cells if renamed else cells.list.gather(places, null_on_oob=True)
        return cells.list.sort().list.join(BETWEEN_CELLS).str.strip_chars_start(BETWEEN_CELLS)

    return (
        (pl.col("text"), pl.col("text")) if earlier == now else (text(shared[0]), text(shared[1]))
    )


def recognize(work: Work, past: Past) -> Rows:
    """Each earlier `row` and what it `was`, with its present `record` if it has one."""
    recognizer, (old, new) = Recognizer.of(work), comparable(past.columns, known_columns(work))
    present = work.records.map(identifier(work)).map(
        lambda part: part.select("record", "source", "id", new)
    )
    earlier = work.load(past.rows()).map(
        lambda part: part.drop_nulls("entity").select("row", "source", "id", old, was="entity")
    )

    def by_id(now: Table, before: Table) -> Table:
        found = recognizer.by_id(now, before, FOR_AN_ENTITY).drop("edited")
        for each in ("row", "record"):
            found = found.filter(pl.col(each).is_first_distinct())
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
    first = work.group(by_id, present.by(key), earlier.by(key))
    return work.group(by_text, first.by(pl.coalesce("text", pl.col("row").cast(pl.String))))


def _words(column: str) -> pl.Expr:
    # In a script without spaces, each character has to serve as a word.
    pattern = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\w--\p{Han}]+"
    whole = pl.col(column).str.to_lowercase().str.replace_all(r"[@.'/-]|(\d)[ ()]+(\d)", "${1}${2}")
    return whole.str.extract_all(pattern).list.unique()
