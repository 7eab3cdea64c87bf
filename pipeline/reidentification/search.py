"""Finding earlier records among the present ones: the one procedure for entities and verdicts."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from pipeline.api import Rows, Stored, Table, Work
from pipeline.records.names import identifier, known_columns
from pipeline.reidentification.fingerprints import fingerprint_of, fingerprints_of
from pipeline.reidentification.shared_columns import (
    CELLS,
    MOST_HOLDERS,
    comparable,
    places_of,
    shared,
    stable_parts,
)
from pipeline.workspace.previous_run import PreviousRun
from pipeline.workspace.verdicts import Columns

# Keeps those pairs of an earlier row and a present record that are one record, edited.
EditJudge = Callable[[Work, Stored, dict[str, int]], Rows]
TEXT = pl.col("text")
MANY_WITHOUT_THEIR_IDS = 0.1  # above this share of the records that were found, ids are no guide


@dataclass(frozen=True)
class Earlier:
    """Records to look for, numbered by `row`.

    Each has a `source`, and an `id` and `text` unless it has departed. It may have `fingerprints`
    of earlier versions, and the `name` that a workbook showed.
    """

    rows: Stored
    columns: Columns  # of the text
    salt: str
    layouts: Sequence[Columns] = ()  # the columns from which any of the fingerprints were made
    other_salts: Sequence[str] = ()  # with which any of them were made
    from_workbook: bool = False


def recognize(
    work: Work, earlier: Earlier, judge: EditJudge | None, taken: Stored | None = None
) -> Rows:
    """Each earlier row with the present `record` that it is, if any. No two get the same one.

    The rows lose their `id` and `text`. One that is not found, or is found changed, gains the
    fingerprints of that text instead. Without a `judge`, no edited record is found. Records that
    are `taken` are left out.

    Content goes before an edited record's id, which renumbering may have given to a relative.
    """
    records = _without(work, work.records, taken, "record") if taken else work.records
    search, columns = _Search(work, earlier, earlier.rows, records), known_columns(work)
    old, new = comparable(earlier.columns, columns)
    search.by_equal(_with_id(old), _with_id(new))
    search.by_fingerprint("with_id")
    under_their_ids = search.found
    search.by_equal(_hashed(old), _hashed(new))
    search.by_fingerprint("content")
    candidates = search.by_stable_columns()
    ids_are_stable = search.found - under_their_ids <= MANY_WITHOUT_THEIR_IDS * search.found
    # A workbook's few records leave their duplicates unpaired, to be mistaken for them.
    if not ids_are_stable and not earlier.from_workbook:
        candidates.append(search.sharing_a_rare_cell())
    if judge:
        search.by_comparator(judge, candidates, ids_are_stable)
    return earlier.rows.map(functools.partial(_with_records, search.pairs, earlier.salt))


def reidentify_previous(work: Work, previous: PreviousRun, judge: EditJudge | None) -> Stored:
    """The same for all the rows of an earlier result, saved by `row`."""
    rows = work.load(previous.rows())
    earlier = Earlier(rows, previous.columns, previous.salt, previous.layouts, previous.other_salts)
    return work.save(recognize(work, earlier, judge), key="row")


@dataclass
class _Search:
    """Pairs rows with records in steps. Each step sees only those that are still unpaired."""

    work: Work
    earlier: Earlier
    rows: Stored
    records: Stored
    pairs: list[Stored] = field(default_factory=list)  # those of each step, by `row`

    @property
    def found(self) -> int:
        return sum(one.size for one in self.pairs)

    def by_equal(self, old_key: pl.Expr, new_key: pl.Expr) -> None:
        """A row's text has changed all the same, if the input has lost any of its columns."""
        before = self.earlier.columns
        changed = len(shared(before, known_columns(self.work))) < len(before)
        self._accept(self._equal(lambda rows: rows.with_columns(key=old_key), new_key), changed)

    def by_fingerprint(self, kind: str) -> None:
        """Finds a departed record that has returned, or an edit that has been undone."""

        def versions(rows: Table) -> Table:
            each = rows.drop_nulls("fingerprints").explode("fingerprints")
            return each.with_columns(key=pl.col("fingerprints").struct.field(kind))

        for salt in dict.fromkeys([self.earlier.salt, *self.earlier.other_salts]):
            key = fingerprint_of(salt, kind)
            for columns in self._fingerprinted_columns():
                self._accept(self._equal(versions, key, columns), changed=True)

    def by_stable_columns(self) -> list[Rows]:
        """Pairs those that differ only in numbers that often change, such as a balance.

        If words differ there too, the pair may be a flat and its new tenant. Those are returned.
        """
        work, earlier = self.work, self.earlier
        present = work.records.map(identifier(work))
        if self._is_over() or not (keys := stable_parts(work, earlier.rows, present)):
            return []
        texts = comparable(earlier.columns, known_columns(work))
        self.by_equal(*map(_with_letters, keys, texts))
        return [self._equal(lambda rows: rows.with_columns(key=keys[0]), keys[1])]

    def by_comparator(
        self, judge: EditJudge, candidates: Sequence[Rows], ids_are_stable: bool
    ) -> None:
        """Pairs edited records: those that have a row's id, and the other candidates."""
        work, earlier = self.work, self.earlier
        if self._is_over():
            return

        def with_text(rows: Table, same_id: Table, *others: Table) -> Table:
            marked = (one.with_columns(has_its_id=False) for one in others)
            pairs = pl.concat([same_id.with_columns(has_its_id=ids_are_stable), *marked])
            pairs = pairs.group_by("row", "record").agg(pl.col("has_its_id").any())
            return pairs.join(rows["row", "text"], on="row").sort("row", "record")

        sets = self.rows, self._same_id(), *candidates
        sides = (one.by_range("row", earlier.rows.size) for one in sets)
        pairs = work.save(work.group(with_text, *sides))
        if pairs.size:
            places = places_of(earlier.columns, known_columns(work))
            judged = judge(work, pairs, places).by("record")
            self._accept(work.group(functools.partial(_best, "record"), judged), changed=True)

    def sharing_a_rare_cell(self) -> Rows:
        """Candidates for where there are no ids, or where they have been dealt anew."""

        def cells(key: str, part: Table) -> Table:
            each = part.select(key, cell=CELLS).explode("cell").filter(pl.col("cell") != "")
            return each.with_columns(pl.col("cell").hash())

        def pairs(rows: Table, records: Table) -> Table:
            is_rare = pl.len().over("cell") <= MOST_HOLDERS
            return rows.filter(is_rare).join(records.filter(is_rare), on="cell")["row", "record"]

        rows = self.rows.map(functools.partial(cells, "row"))
        records = self._identities().map(functools.partial(cells, "record"))
        return self.work.group(pairs, rows.by("cell"), records.by("cell"))

    def _same_id(self) -> Rows:
        """The `row`s and `record`s of one source and id. A file may have been renamed."""
        table = self.work.table
        same_source = pl.col("source") == pl.col("source_right")
        if not table.source_column:
            same_source |= ~pl.col("source").is_in(list(table.id_columns))

        def pairs(rows: Table, records: Table) -> Table:
            return rows.join(records, on="id").filter(same_source)["row", "record"]

        rows = self.rows.map(lambda part: part["row", "source", "id"].drop_nulls())
        records = self._identities().map(lambda part: part["record", "source", "id"].drop_nulls())
        return self.work.group(pairs, rows.by("id"), records.by("id"))

    def _fingerprinted_columns(self) -> list[tuple[str, ...]]:
        """Each set of present columns that may be the one from which a fingerprint was made."""
        work, layouts = self.work, self.earlier.layouts
        every = known_columns(work, work.columns)
        by_name = [tuple(work.columns[at] for at in shared(every, one)) for one in layouts]
        found = [tuple(work.used_columns), *by_name] if layouts else []
        return list(dict.fromkeys(filter(None, found)))

    def _equal(
        self,
        with_key: Callable[[Table], Table],
        new_key: pl.Expr,
        columns: Sequence[str] | None = None,
    ) -> Rows:
        """The `row`s and `record`s whose keys are equal."""
        hint = pl.col("name" if self.earlier.from_workbook else "source").hash().alias("hint")
        rows = self.rows.map(lambda part: with_key(part).select("row", "key", hint))
        records = self._identities(columns).map(
            lambda part: part.select("record", hint, key=new_key)
        )
        sides = (one.map(lambda part: part.drop_nulls("key")).by("key") for one in (rows, records))
        return self.work.group(_in_turn, *sides)

    def _accept(self, pairs: Rows, changed: bool) -> None:
        """Take pairs in which no record occurs twice. A row that does keeps its best one."""
        if self._is_over():
            return
        side = pairs.by_range("row", self.earlier.rows.size)
        best = self.work.group(functools.partial(_best, "row"), side)
        found = self.work.save(best.map(lambda part: part.with_columns(changed=changed)), key="row")
        if found.size:
            self.pairs.append(found)
            self.rows = _without(self.work, self.rows, found, "row")
            if self.rows.size:
                by_record = self.work.index(found.select("record"))
                self.records = _without(self.work, self.records, by_record, "record")

    def _is_over(self) -> bool:
        return not self.rows.size or not self.records.size

    def _identities(self, columns: Sequence[str] | None = None) -> Rows:
        return self.records.map(identifier(self.work, columns))


def _without(work: Work, rows: Stored, paired: Stored, key: str) -> Stored:
    return work.save(rows.map(lambda part: part.filter(~paired.has(part[key]))))


def _in_turn(rows: Table, records: Table) -> Table:
    """Of several with one key, the first goes with the first. Those with one `hint` go before."""
    found = []
    for key in (pl.col("key") ^ pl.col("hint"), pl.col("key")):
        pairs = _numbered(rows, key, "row").join(_numbered(records, key, "record"), ["key", "turn"])
        found.append(pairs["row", "record"])
        rows = rows.join(pairs, on="row", how="anti")
        records = records.join(pairs, on="record", how="anti")
    return pl.concat(found)


def _numbered(side: Table, key: pl.Expr, number: str) -> Table:
    """Each one's `turn` among those with its key."""
    ordered = side.select(key, number).sort("key", number)
    place = pl.int_range(pl.len())
    first = pl.when(pl.col("key").is_first_distinct()).then(place).forward_fill()
    return ordered.with_columns(turn=place - first)


def _best(each: str, pairs: Table) -> Table:
    """One pair for each row or each record: the best, where they have scores, or the first."""
    order = [-pl.col("score")] if "score" in pairs.columns else []
    return pairs.sort(*order, "row", "record").filter(pl.col(each).is_first_distinct())


def _with_records(found: Sequence[Stored], salt: str, rows: Table) -> Table:
    rows = rows.with_columns(record=pl.lit(None, pl.UInt32), changed=pl.lit(None, pl.Boolean))
    for pairs in found:
        rows = rows.with_columns(
            rows[name].fill_null(pairs.get(name, rows["row"])) for name in ("record", "changed")
        )
    outdated = rows.filter(pl.col("changed").fill_null(True), TEXT.is_not_null())
    known = pl.col("fingerprints").fill_null([])
    outdated = outdated.select(
        "row",
        fingerprints=pl.concat_list(fingerprints_of(salt), known).list.unique(maintain_order=True),
    )
    return rows.drop("id", "text", "changed").update(outdated, on="row")


def _hashed(text: pl.Expr) -> pl.Expr:
    return pl.when(TEXT.is_not_null()).then(text.hash())


def _with_id(text: pl.Expr) -> pl.Expr:
    return pl.when(pl.col("id").is_not_null()).then(pl.struct("id", text).hash())


def _with_letters(key: pl.Expr, text: pl.Expr) -> pl.Expr:
    letters = text.str.extract_all(r"\p{L}+").list.sort().list.join(" ")
    return _hashed(pl.struct(key=key, letters=letters))
