"""Whether a record of an earlier run and a present one can be the same."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from pipeline.files.past import Columns
from pipeline.flow.rows import Rows, Table
from pipeline.flow.work import Work
from pipeline.phases.names import BETWEEN_CELLS, identifier
from pipeline.protocols.tools import in_sample

SAMPLE = 2_000
# Someone who has moved keeps little but a name. For an entity id that is enough.
FOR_AN_ENTITY, FOR_A_VERDICT = 0.25, 0.6
LEAST_PAIRS, MOST_HOLDERS, LEAST_UNCHANGED = 20, 5, 0.8
CELLS = pl.col("text").str.split(BETWEEN_CELLS)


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
        edited = self._same_id(now, earlier, edited=True).filter(self._kept() >= least)
        return pl.concat([self.unedited(now, earlier), edited["row", "record", "edited"]])

    def unedited(self, now: Table, earlier: Table) -> Table:
        return self._same_id(now, earlier, edited=False)["row", "record", "edited"]

    def same_source(self) -> pl.Expr:
        """Of `source` and `source now`. This month's file may have another name."""
        same = pl.col("source") == pl.col("source now")
        return same if self.files is None else same | ~pl.col("source").is_in(self.files)

    def _same_id(self, now: Table, earlier: Table, edited: bool) -> Table:
        pairs = earlier.join(now, on="id", suffix=" now").filter(self.same_source())
        pairs = pairs.with_columns(edited=pl.col("text") != pl.col("text now"))
        return pairs.filter(edited=edited).sort("row", "record")

    def _kept(self) -> pl.Expr:
        """The share of the shorter text's telling words that the other has."""
        common = pl.lit(self.common_words, pl.List(pl.String))
        old, new = (_words(name).list.set_difference(common) for name in ("text", "text now"))
        shorter = pl.min_horizontal(old.list.len(), new.list.len())
        return old.list.set_intersection(new).list.len() / shorter.clip(1)


def comparable(earlier: Columns, now: Columns) -> tuple[pl.Expr, pl.Expr]:
    """An earlier `text` and a present one, cut down to the columns that both have, in any order."""
    if earlier == now:
        return pl.col("text"), pl.col("text")
    sides = (earlier, now), (now, earlier)
    shared = [
        [at for at, names in enumerate(one) if any({*names} & {*others} for others in other)]
        for one, other in sides
    ]
    renamed = 2 * len(shared[0]) <= min(len(earlier), len(now))
    old, new = (_joined(CELLS) if renamed else _only(places) for places in shared)
    return old, new


def lasting(work: Work, earlier: Rows, size: int, present: Rows) -> tuple[pl.Expr, pl.Expr]:
    """A hash of each side's `text`, less any column that often changes, such as a balance.

    A sample of the earlier rows, each beside the present record that is most like it, shows which.
    """
    chosen = in_sample(pl.col("row"), SAMPLE // 4, size)
    sample = work.collect(earlier.map(lambda part: part.filter(chosen).select("row", old=CELLS)))
    telling = sample.select("row", cell="old").explode("cell").filter(pl.col("cell") != "")
    telling = telling.filter(pl.len().over("cell") <= MOST_HOLDERS)

    def best(pairs: Table) -> Table:
        return pairs.sort("len", "record", descending=[True, False]).unique("row", keep="first")

    def likest(part: Table) -> Table:
        records = part.select("record", new=CELLS)
        shared = records.explode("new").join(telling, left_on="new", right_on="cell")
        return best(shared.group_by("row", "record").len()).join(records, on="record")

    pairs = best(work.collect(present.map(likest))).join(sample, on="row")
    alike = [
        (old, new)
        for old, new in pairs["old", "new"].rows()
        if 2 * len({*old} & {*new} - {""}) > min(len({*one} - {""}) for one in (old, new))
    ]
    if len(alike) >= LEAST_PAIRS:
        old, new = _unchanged(alike), _unchanged([pair[::-1] for pair in alike])
        if 2 * len(old) > min(map(len, alike[0])):
            return _only(old).hash(), _only(new).hash()
    return pl.lit(None, pl.UInt64), pl.lit(None, pl.UInt64)


def _unchanged(pairs: list[tuple[list[str], list[str]]]) -> list[int]:
    """The places of the first texts whose cells the second ones mostly have."""
    kept = [[cell in other if cell else None for cell in one] for one, other in pairs]
    shares = Table(kept, orient="row", infer_schema_length=None).cast(pl.Float64).mean().row(0)
    return [at for at, share in enumerate(shares) if share is None or share >= LEAST_UNCHANGED]


def _only(places: list[int]) -> pl.Expr:
    return _joined(CELLS.list.gather(pl.lit(places, pl.List(pl.Int64)), null_on_oob=True))


def _joined(cells: pl.Expr) -> pl.Expr:
    return cells.list.sort().list.join(BETWEEN_CELLS).str.strip_chars_start(BETWEEN_CELLS)


def _words(column: str) -> pl.Expr:
    # In a script without spaces, each character has to serve as a word.
    pattern = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\w--\p{Han}]+"
    whole = pl.col(column).str.to_lowercase().str.replace_all(r"[@.'/-]|(\d)[ ()]+(\d)", "${1}${2}")
    return whole.str.extract_all(pattern).list.unique()
