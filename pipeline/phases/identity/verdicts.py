"""People's verdicts: which of them stand, and which present records they bind."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from pipeline.api import Mistake, Work, union_find
from pipeline.clustering.decisions import Decision, as_table
from pipeline.clustering.paths import strongest_path
from pipeline.protocols.outcomes import Saved
from pipeline.records.names import find_named, record_name
from pipeline.reidentification.search import EditJudge, reidentify_previous
from pipeline.reidentification.subjects import Locator, Subject
from pipeline.review.workbook import ANSWERS, AnsweredRow, read_answers
from pipeline.storage.location import Location
from pipeline.workspace.previous_run import PreviousRun
from pipeline.workspace.verdicts import Answer, Departed, Verdict, VerdictFile, row_hash

Pair = tuple[Subject, Subject]
WORDS = {same: word for word, same in ANSWERS.items()}
MOST_NAMED = 20


@dataclass(frozen=True)
class Verdicts(Saved):
    """Its rows are the result of `reidentify_previous` for the first run. Entities reuses them."""

    verdicts: list[Verdict]  # all of them, to hand on to the next run
    decisions: list[Decision]  # those about present records
    not_applied: list[tuple[str, str]]  # the records' names in the others
    last_answer: int

    def unsure(self) -> list[tuple[int, int]]:
        """Return the pairs of present records whose last answer is `unsure`."""
        return sorted(
            (one.left, one.right)
            for one in self.verdicts
            if isinstance(one.left, int) and isinstance(one.right, int)
            if one.answers[-1].same is None
        )

    def remembered(self) -> list[tuple[bool, dict[str, float]]]:
        """Return the answer and the example of each verdict whose records are not both present."""
        return [
            (same, one.example)
            for one in self.verdicts
            if (same := one.answers[-1].same) is not None and one.example
            if not (isinstance(one.left, int) and isinstance(one.right, int))
        ]


def verdicts(
    work: Work,
    previous_runs: Sequence[PreviousRun],
    judge: EditJudge,
    workbook: Location | None,
    followed: Saved | None = None,
) -> Verdicts:
    """Combine the earlier results' verdicts with a workbook's, and find their records.

    After an addition, the one earlier result's records have been `followed` already.
    """
    salt = previous_runs[0].salt if previous_runs else secrets.token_hex(16)
    locator = Locator(work, judge, salt)
    ledger = _Ledger()
    found = [
        followed.rows if followed else reidentify_previous(work, previous, judge)
        for previous in previous_runs
    ]
    for previous, rows_found in zip(previous_runs, found, strict=True):
        stored = previous.verdicts()
        subjects = locator.of_previous(previous, rows_found, stored)
        for one in stored:
            ledger.carry(_pair(subjects[one.left], subjects[one.right]), one)

    unknown: list[tuple[str, str]] = []
    if workbook:
        file, rows = read_answers(workbook)
        pairs = _pairs_of(rows, file, ledger, locator)
        unknown = [row.names for row, pair in zip(rows, pairs, strict=True) if pair is None]
        for pair, row in _one_row_a_pair(workbook, rows, pairs).items():
            ledger.add(pair, row, file)

    names, decisions = _names(work, list(ledger.answers)), []
    for (left, right), answers in ledger.answers.items():
        if (same := answers[-1].same) is None:
            continue
        if isinstance(left, int) and isinstance(right, int):
            decisions.append((left, right, same))
        else:
            unknown.append((names[left], names[right]))
    _refuse_contradictions(decisions, names)
    handed_on = [
        Verdict(
            left=left,
            right=right,
            answers=tuple(answers),
            example=ledger.examples.get((left, right)),
        )
        for (left, right), answers in ledger.answers.items()
    ]
    rows_found = found[0] if found and not followed else work.load([as_table([])])
    notes = list(_notes(unknown, ledger, names))
    return Verdicts(
        rows_found, handed_on, sorted(decisions), unknown, ledger.last_number(), notes=notes
    )


@dataclass
class _Ledger:
    """Every answer about each pair, oldest first, and what the file of this run did to them."""

    answers: dict[Pair, list[Answer]] = field(default_factory=dict)
    examples: dict[Pair, dict[str, float] | None] = field(default_factory=dict)
    replaced: list[Pair] = field(default_factory=list)
    outdated: list[Pair] = field(default_factory=list)
    stored_until: int = 0

    def carry(self, pair: Pair, verdict: Verdict) -> None:
        answers = verdict.answers
        self.examples[pair] = self.examples.get(pair) or verdict.example
        together = dict.fromkeys([*self.answers.get(pair, []), *answers])
        self.answers[pair] = sorted(together, key=lambda answer: answer.number)
        self.stored_until = max(self.stored_until, answers[-1].number)

    def last_number(self) -> int:
        return max((answers[-1].number for answers in self.answers.values()), default=0)

    def add(self, pair: Pair, row: AnsweredRow, file: VerdictFile) -> None:
        """Make the row's answer the verdict, unless its file has given that answer before."""
        earlier = self.answers.setdefault(pair, [])
        differs = bool(earlier) and earlier[-1].same != row.same
        is_repeat = any(one.same == row.same and file.is_version_of(one.file) for one in earlier)
        if is_repeat and not differs:
            return
        if is_repeat and not _is_changed_back(file, earlier):
            self.outdated.append(pair)
            return
        if differs and earlier[-1].same is not None:
            self.replaced.append(pair)
        hashed = row_hash(file, row.left, row.right)
        earlier.append(Answer(same=row.same, file=file, row=hashed, number=self.stored_until + 1))


def _is_changed_back(file: VerdictFile, earlier: Sequence[Answer]) -> bool:
    """Whether the file that gave the standing verdict has been edited to say the other again."""
    last = earlier[-1].file
    is_restored = file.is_workbook and any(one.file.digest == file.digest for one in earlier)
    return (last.name, last.workbook) == (file.name, file.workbook) and not is_restored


def _pair(one: Subject, other: Subject) -> Pair:
    """The two in a fixed order, with present records first."""

    def order(subject: Subject) -> tuple[int, int, int]:
        if isinstance(subject, int):
            return 0, subject, 0
        return 1, subject.fingerprints[0].content, subject.row

    return min(one, other, key=order), max(other, one, key=order)


def _pairs_of(
    rows: Sequence[AnsweredRow], file: VerdictFile, ledger: _Ledger, locator: Locator
) -> list[Pair | None]:
    """What each row is about, or None if it names a record that nobody knows.

    A row that has been passed before is about the same records as then, whatever their names now.
    """
    before = {
        answer.row: (answer.file, pair)
        for pair, answers in ledger.answers.items()
        for answer in answers
        if file.is_version_of(answer.file) or file.digest == answer.file.digest
    }
    versions = dict.fromkeys(version for version, _ in before.values())

    def as_before(row: AnsweredRow) -> Pair | None:
        hashes = (row_hash(version, row.left, row.right) for version in versions)
        return next((before[hashed][1] for hashed in hashes if hashed in before), None)

    pairs = {row: as_before(row) for row in rows}
    unseen = [row for row in rows if pairs[row] is None]
    subjects = locator.of_shown([(row.left, row.right) for row in unseen])
    if names := {end for row in unseen for end in (row.left, row.right) if isinstance(end, str)}:
        subjects |= find_named(locator.work, sorted(names)).items()
    for row in unseen:
        left, right = subjects.get(row.left), subjects.get(row.right)
        if left is not None and right is not None and left != right:
            pairs[row] = _pair(left, right)
    return [pairs[row] for row in rows]


def _one_row_a_pair(
    workbook: Location, rows: Sequence[AnsweredRow], pairs: Sequence[Pair | None]
) -> dict[Pair, AnsweredRow]:
    """Within one file, "unsure" yields to an answer, and two answers must agree."""
    chosen: dict[Pair, AnsweredRow] = {}
    for row, pair in zip(rows, pairs, strict=True):
        if pair is None:
            continue
        first = chosen.setdefault(pair, row)
        if first.same is None:
            chosen[pair] = row
        elif row.same not in (None, first.same):
            left, right = row.names
            raise Mistake(
                f"{workbook} calls {left!r} and {right!r} both same and different. "
                "Change one of the two rows."
            )
    return chosen


def _names(work: Work, pairs: Sequence[Pair]) -> dict[Subject, str]:
    """A departed record's id is erased with it, since it may be a name or an email address."""
    subjects = {subject for pair in pairs for subject in pair}
    present = pl.Series([one for one in subjects if isinstance(one, int)], dtype=pl.UInt32)
    records = work.records.select("source", "id").find(present)
    names = dict(records.select("record", record_name(work.has_several_sources)).rows())
    for one in subjects:
        if isinstance(one, Departed):
            names[one] = f"(gone from E{one.entity})" if one.entity else "(gone)"
    return names


def _refuse_contradictions(decisions: Sequence[Decision], names: Mapping[Subject, str]) -> None:
    same = [(left, right, 1.0) for left, right, is_same in decisions if is_same]
    groups = dict(union_find(*as_table(decisions).filter("same")["left", "right"]).rows())
    for left, right, is_same in decisions:
        if not is_same and groups.get(left, left) == groups.get(right, right):
            chain = " = ".join(repr(names[one]) for one in strongest_path(same, left, right))
            raise Mistake(
                f"The verdicts contradict each other: {names[left]!r} and "
                f"{names[right]!r} are different, but {chain}.\n"
                "Change one of these pairs in the workbook. An earlier verdict yields to a new row."
            )


def _notes(
    unknown: Sequence[tuple[str, str]], ledger: _Ledger, names: Mapping[Subject, str]
) -> Iterator[str]:
    def both(pair: Pair) -> str:
        return f"{names[pair[0]]!r} and {names[pair[1]]!r}"

    def said(answer: Answer) -> str:
        return WORDS[answer.same] + (f" ({answer.file.name})" if answer.file.name else "")

    if unknown:
        listed = _listed([f"{left!r} and {right!r}" for left, right in unknown])
        yield f"Verdicts not applied, since a record has gone, or its id is another's: {listed}."
    if ledger.replaced:
        changes = {pair: map(said, ledger.answers[pair][-2:]) for pair in ledger.replaced}
        listed = _listed([f"{both(pair)}, from {a} to {b}" for pair, (a, b) in changes.items()])
        yield f"Verdicts replaced: {listed}."
    if ledger.outdated:
        listed = _listed([f"{both(p)}, {said(ledger.answers[p][-1])}" for p in ledger.outdated])
        yield (
            f"Old answers were passed again, and these later verdicts stand: {listed}. "
            "To change one, edit the file that gave it."
        )


def _listed(items: Sequence[str]) -> str:
    more = [f"and {len(items) - MOST_NAMED:,} more"] if len(items) > MOST_NAMED else []
    return "; ".join([*items[:MOST_NAMED], *more])
