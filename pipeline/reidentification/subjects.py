"""Finds the records that verdicts are about among the current ones, or marks them departed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from pipeline.api import Stored, Table, Work
from pipeline.reidentification.search import EditJudge, OldRecords, reidentify, without
from pipeline.workspace.previous_run import SCHEMA, PreviousRun
from pipeline.workspace.verdicts import Columns, Departed, Identity, Verdict

Subject = int | Departed  # a current record's number, or the hashes of one that is gone
End = int | Departed | Identity | str  # a record as a stored verdict or a workbook gives it
Subjects = dict[End, Subject]


@dataclass(frozen=True)
class Locator:
    work: Work
    judge: EditJudge
    salt: str  # for the fingerprints of a workbook's records, if they are not here

    def of_previous(self, run: PreviousRun, found: Stored, verdicts: Sequence[Verdict]) -> Subjects:
        """Find the records of a run's verdicts. `found` is the result of `reidentify_previous`."""
        pairs = [(verdict.left, verdict.right) for verdict in verdicts]
        ends = dict.fromkeys(end for pair in pairs for end in pair)
        subjects = self.of_shown(pairs)
        rows = found.find(pl.Series([end for end in ends if isinstance(end, int)], dtype=pl.UInt32))
        subjects |= zip(rows["row"], _subjects(rows, run.salt, run.columns), strict=True)
        if departed := [end for end in ends if isinstance(end, Departed)]:
            # A record that never left must not be taken for its departed copy returning.
            stayed = self.work.index(found.map(lambda part: part["record", "entity"].drop_nulls()))
            subjects |= self._of_departed(departed, run.layouts, stayed)
        return subjects

    def of_shown(self, pairs: Sequence[tuple[End, End]]) -> Subjects:
        """Find the records that a workbook showed, which are the `Identity`s in the pairs."""
        shown = dict.fromkeys(end for pair in pairs for end in pair if isinstance(end, Identity))
        first = subjects = self._of_identities(list(shown))
        # One record may have been shown in several versions, and a search finds only one of them.
        missing = _missing(subjects, shown)
        while 0 < len(missing) < len(shown):
            subjects = subjects | self._of_identities(missing)
            shown, missing = dict.fromkeys(missing), _missing(subjects, missing)
        # But the two records of a pair are never versions of one, even if they were exact copies.
        for left, right in pairs:
            if left in first and right in first and subjects[left] == subjects[right]:
                subjects = subjects | {left: first[left], right: first[right]}
        return subjects

    def _of_identities(self, shown: Sequence[Identity]) -> Subjects:
        subjects = Subjects()
        for columns in dict.fromkeys(one.columns for one in shown):
            sought = [one for one in shown if one.columns == columns]
            old = OldRecords(self._load(sought), columns, self.salt, from_workbook=True)
            subjects |= zip(sought, _subjects(self._search(old), self.salt, columns), strict=True)
        return subjects

    def _of_departed(
        self, departed: Sequence[Departed], layouts: Sequence[Columns], stayed: Stored
    ) -> Subjects:
        by_salt, subjects = defaultdict(list), Subjects()
        for one in sorted(departed, key=lambda one: one.row):
            by_salt[one.salt].append(one)
        for salt, sought in by_salt.items():
            columns = [*layouts, *(one.columns for one in sought)]
            found = self._search(OldRecords(self._load(sought), (), salt, columns), stayed)
            for one, record in zip(sought, found["record"], strict=True):
                subjects[one] = one if record is None else record
        return subjects

    def _load(self, sought: Sequence[Identity | Departed]) -> Stored:
        fields = {"name", "source", "id", "text", "fingerprints"}
        rows = [one.model_dump(include=fields) for one in sought]
        return self.work.load([Table(rows, {"name": pl.String, **SCHEMA}).with_row_index("row")])

    def _search(self, earlier: OldRecords, taken: Stored | None = None) -> Table:
        among = without(self.work, self.work.records, taken, "record") if taken else None
        return self.work.collect(reidentify(self.work, earlier, self.judge, among)).sort("row")


def _missing(subjects: Subjects, sought: Iterable[Identity]) -> list[Identity]:
    return [one for one in sought if isinstance(subjects[one], Departed)]


def _subjects(found: Table, salt: str, columns: Columns) -> list[Subject]:
    return [
        Departed(**row, salt=salt, columns=columns) if row["record"] is None else row["record"]
        for row in found.to_dicts()
    ]
