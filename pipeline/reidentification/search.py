"""Matches old records to current ones. Both entity ids and verdicts rely on this search."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from pipeline.api import Rows, Stored, Table, Work
from pipeline.flow.rows import Side
from pipeline.records.names import identifier, known_columns
from pipeline.reidentification.fingerprints import fingerprint_of, fingerprints_of
from pipeline.reidentification.shared_columns import (
    CELLS,
    MOST_HOLDERS,
    comparable,
    positions_of,
    shared,
    stable_parts,
)
from pipeline.workspace.previous_run import PreviousRun
from pipeline.workspace.verdicts import Columns

# From pairs of an old row and a current record, keeps those that are versions of one record.
EditJudge = Callable[[Work, Stored, dict[str, int]], Rows]
TEXT = pl.col("text")
MANY_WITHOUT_THEIR_IDS = 0.1  # if more of the records found have new ids, ids are not trusted


@dataclass(frozen=True)
class OldRecords:
    """The old records to look for, numbered by `row`.

    Each has a `source`, and an `id` and `text` unless it has departed. It may have `fingerprints`
    of earlier versions, and the `name` that a workbook showed.
    """

    rows: Stored
    columns: Columns  # the columns of `text`
    salt: str
    layouts: Sequence[Columns] = ()  # each set of columns that fingerprints were made from
    other_salts: Sequence[str] = ()  # any other salts that they were made with
    from_workbook: bool = False
    end: int | None = None  # the end of the numbering, if these are only some of the rows

    def by_row(self, rows: Rows) -> Side:
        return rows.by_range("row", self.end or self.rows.size)


def reidentify(
    work: Work, earlier: OldRecords, judge: EditJudge | None, among: Stored | None = None
) -> Rows:
    """Give each old row the current `record` that it is, or null. No record is used twice.

    The rows lose their `id` and `text`. A row that is gone or has changed gets the fingerprints of
    that text instead. Edited records are found only with a `judge`. By default all records are
    `among` those that a row may be.
    """
    search = _Search(work, earlier, earlier.rows, among or work.records)
    old, new = comparable(earlier.columns, known_columns(work))
    search.by_equal(_with_id(old), _with_id(new))
    search.by_fingerprint("with_id")
    found_by_id = search.found
    # Equal content goes before an edited record's id, which renumbering may have reassigned.
    search.by_equal(_hashed(old), _hashed(new))
    search.by_fingerprint("content")
    candidates = search.by_stable_columns()
    ids_are_stable = search.found - found_by_id <= MANY_WITHOUT_THEIR_IDS * search.found
    # A workbook lists few records, so their unpaired duplicates would be mistaken for them.
    if not ids_are_stable and not earlier.from_workbook:
        candidates.append(search.sharing_a_rare_cell())
    if judge:
        search.by_comparator(judge, candidates, ids_are_stable)
    return earlier.rows.map(functools.partial(_with_records, search.pairs, earlier.salt))


def reidentify_previous(work: Work, run: PreviousRun, judge: EditJudge | None) -> Stored:
    """Search for all rows of the previous run, and save the result by `row`."""
    is_same_input = run.records_from == work.records.folder.parent.name
    if is_same_input and run.columns == known_columns(work):
        itself = pl.when(pl.col("row") < work.size).then("row")
        return work.save(run.remembered().map(lambda part: part.with_columns(record=itself)), "row")
    old = OldRecords(work.save(run.rows()), run.columns, run.salt, run.layouts, run.other_salts)
    return work.save(reidentify(work, old, judge), key="row")


@dataclass
class _Search:
    """Pairs rows with records in steps. Each step sees only those that are still unpaired."""

    work: Work
    earlier: OldRecords
    rows: Stored
    records: Stored
    pairs: list[Stored] = field(default_factory=list)  # those of each step, by `row`

    @property
    def found(self) -> int:
        return sum(one.size for one in self.pairs)

    def by_equal(self, old_key: pl.Expr, new_key: pl.Expr) -> None:
        """Pair by equal keys. The rows count as changed if the input has lost a column."""
        before = self.earlier.columns
        changed = len(shared(before, known_columns(self.work))) < len(before)
        self._accept(self._equal(lambda rows: rows.with_columns(key=old_key), new_key), changed)

    def by_fingerprint(self, kind: str) -> None:
        """Find departed records that have returned, and edits that have been undone."""

        def versions(rows: Table) -> Table:
            each = rows.drop_nulls("fingerprints").explode("fingerprints")
            return each.with_columns(key=pl.col("fingerprints").struct.field(kind))

        for salt in dict.fromkeys([self.earlier.salt, *self.earlier.other_salts]):
            key = fingerprint_of(salt, kind)
            for columns in self._fingerprinted_columns():
                self._accept(self._equal(versions, key, columns), changed=True)

    def by_stable_columns(self) -> list[Rows]:
        """Pair the records that differ only in volatile numbers, such as a balance.

        Return those that differ in words too as candidates: they may be a flat with a new tenant.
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
        """Pair edited records, by judging the pairs with equal ids and the candidates."""
        work, earlier = self.work, self.earlier
        if self._is_over():
            return

        def with_text(rows: Table, same_id: Table, *others: Table) -> Table:
            marked = (one.with_columns(has_its_id=False) for one in others)
            pairs = pl.concat([same_id.with_columns(has_its_id=ids_are_stable), *marked])
            pairs = pairs.group_by("row", "record").agg(pl.col("has_its_id").any())
            return pairs.join(rows["row", "text"], on="row").sort("row", "record")

        sets = self.rows, self._same_id(), *candidates
        sides = (earlier.by_row(one) for one in sets)
        pairs = work.save(work.group(with_text, *sides))
        if pairs.size:
            positions = positions_of(earlier.columns, known_columns(work))
            judged = judge(work, pairs, positions).by("record")
            self._accept(work.group(functools.partial(_best, "record"), judged), changed=True)

    def sharing_a_rare_cell(self) -> Rows:
        """Return candidate pairs for input whose ids are missing or renumbered."""

        def cells(key: str, part: Table) -> Table:
            each = part.select(key, cell=CELLS).explode("cell").filter(pl.col("cell") != "")
            return each.with_columns(pl.col("cell").hash())

        def pairs(rows: Table, records: Table) -> Table:
            is_rare = pl.len().over("cell") <= MOST_HOLDERS
            return rows.filter(is_rare).join(records.filter(is_rare), on="cell")["row", "record"]

        rows = self.rows.map(functools.partial(cells, "row"))
        records = self.records.map(identifier(self.work)).map(functools.partial(cells, "record"))
        return self.work.group(pairs, rows.by("cell"), records.by("cell"))

    def _same_id(self) -> Rows:
        """Pair rows and records by source and id. A source that is gone matches any other."""
        table = self.work.table
        same_source = pl.col("source") == pl.col("source_right")
        if not table.source_column:
            same_source |= ~pl.col("source").is_in(list(table.id_columns))

        def pairs(rows: Table, records: Table) -> Table:
            return rows.join(records, on="id").filter(same_source)["row", "record"]

        rows = self.rows.map(lambda part: part["row", "source", "id"].drop_nulls())
        current = self.records.map(identifier(self.work))
        records = current.map(lambda part: part["record", "source", "id"].drop_nulls())
        return self.work.group(pairs, rows.by("id"), records.by("id"))

    def _fingerprinted_columns(self) -> list[tuple[str, ...]]:
        """List the sets of current columns that fingerprints may have been made from."""
        work, layouts = self.work, self.earlier.layouts
        every = known_columns(work, work.columns)
        by_name = [tuple(work.columns[at] for at in shared(every, one)) for one in layouts]
        found = [tuple(work.used_columns), *by_name] if layouts else []
        return list(dict.fromkeys(filter(None, found)))

    def _equal(
        self, with_key: Callable[[Table], Table], new_key: pl.Expr, columns: Sequence[str] = ()
    ) -> Rows:
        """Pair rows and records one to one by equal keys."""
        hint = pl.col("name" if self.earlier.from_workbook else "source").hash().alias("hint")
        rows = self.rows.map(lambda part: with_key(part).select("row", "key", hint))
        current = self.records.map(identifier(self.work, columns))
        records = current.map(lambda part: part.select("record", hint, key=new_key))
        sides = (one.map(lambda part: part.drop_nulls("key")).by("key") for one in (rows, records))
        return self.work.group(_in_turn, *sides)

    def _accept(self, pairs: Rows, changed: bool) -> None:
        """Record these pairs, which have each record once. A row keeps only its best pair."""
        if self._is_over():
            return
        side = self.earlier.by_row(pairs)
        best = self.work.group(functools.partial(_best, "row"), side)
        found = self.work.save(best.map(lambda part: part.with_columns(changed=changed)), key="row")
        if found.size:
            self.pairs.append(found)
            self.rows = without(self.work, self.rows, found, "row")
            if self.rows.size:
                by_record = self.work.index(found.select("record"))
                self.records = without(self.work, self.records, by_record, "record")

    def _is_over(self) -> bool:
        return not self.rows.size or not self.records.size


def without(work: Work, rows: Stored, paired: Stored, key: str) -> Stored:
    return work.save(rows.map(lambda part: part.filter(~paired.has(part[key]))))


def _in_turn(rows: Table, records: Table) -> Table:
    """Pair rows and records with equal keys in order, starting with those of equal `hint`."""
    found = []
    for key in (pl.col("key") ^ pl.col("hint"), pl.col("key")):
        pairs = _numbered(rows, key, "row").join(_numbered(records, key, "record"), ["key", "turn"])
        found.append(pairs["row", "record"])
        rows = rows.join(pairs, on="row", how="anti")
        records = records.join(pairs, on="record", how="anti")
    return pl.concat(found)


def _numbered(side: Table, key: pl.Expr, number: str) -> Table:
    """Number the rows that share a key, as their `turn`."""
    ordered = side.select(key, number).sort("key", number)
    position = pl.int_range(pl.len())
    first = pl.when(pl.col("key").is_first_distinct()).then(position).forward_fill()
    return ordered.with_columns(turn=position - first)


def _best(each: str, pairs: Table) -> Table:
    """Keep one pair for each row or each record: the highest score, or else the first."""
    order = [-pl.col("score")] if "score" in pairs.columns else []
    return pairs.sort(*order, "row", "record").filter(pl.col(each).is_first_distinct())


def _with_records(found: Sequence[Stored], salt: str, rows: Table) -> Table:
    rows = rows.with_columns(record=pl.lit(None, pl.UInt32), changed=pl.lit(None, pl.Boolean))
    for pairs in found:
        for name in ("record", "changed"):
            rows = rows.with_columns(rows[name].fill_null(pairs.get(name, rows["row"])))
    outdated = rows.filter(pl.col("changed").fill_null(True), TEXT.is_not_null())
    known = pl.col("fingerprints").fill_null([])
    versions = pl.concat_list(fingerprints_of(salt), known).list.unique(maintain_order=True)
    outdated = outdated.select("row", fingerprints=versions)
    return rows.drop("id", "text", "changed").update(outdated, on="row")


def _hashed(text: pl.Expr) -> pl.Expr:
    return pl.when(TEXT.is_not_null()).then(text.hash())


def _with_id(text: pl.Expr) -> pl.Expr:
    return pl.when(pl.col("id").is_not_null()).then(pl.struct("id", text).hash())


def _with_letters(key: pl.Expr, text: pl.Expr) -> pl.Expr:
    letters = text.str.extract_all(r"\p{L}+").list.sort().list.join(" ")
    return _hashed(pl.struct(key=key, letters=letters))
