"""People's verdicts: which of the present records they are about."""

import functools
from collections import defaultdict
from collections.abc import Collection, Sequence

import polars as pl

from pipeline.errors import Mistake
from pipeline.files.past import Identity, Past, Verdict
from pipeline.files.review import read_answers
from pipeline.flow.arrays import union_find
from pipeline.flow.rows import Table
from pipeline.flow.work import Outcome, Work
from pipeline.phases.binding import Decision, as_table
from pipeline.phases.constraints import strongest_path
from pipeline.phases.names import find_named, identifier, known_columns
from pipeline.phases.resemblance import FOR_A_VERDICT, Recognizer, comparable
from pipeline.storage.place import Place

Judged = tuple[Identity, Identity, bool | None]
MOST_NAMED, MOST_COPIES = 20, 3


def verdicts(work: Work, pasts: Sequence[Past], workbook: Place | None) -> Outcome:
    """The `verdicts` to hand on, and the `decisions` that they come to for the present records."""
    earlier = [(one.left, one.right, one.same) for past in pasts for one in past.verdicts()]
    answers, unknown = _answers(work, workbook, earlier) if workbook else ([], [])
    copies = _locate(
        work, {end for left, right, _ in (*earlier, *answers) for end in (left, right)}
    )

    def subject(left: Identity, right: Identity) -> frozenset[object]:
        """The two records or, if one is not here, what they were."""
        one = copies[left][:1]
        other = [record for record in copies[right] if record not in one][:1]
        return frozenset(one + other if one and other else (left, right))

    given: dict[frozenset[object], Verdict | None] = {}
    for left, right, same in answers:
        about = subject(left, right)
        if (before := given.get(about)) and same is not None and before.same != same:
            raise Mistake(
                f"{workbook} calls {left.name!r} and {right.name!r} both same and different. "
                "Change one of the two rows."
            )
        given[about] = before if same is None else Verdict(left=left, right=right, same=same)
    carried = {subject(a, b): Verdict(left=a, right=b, same=same) for a, b, same in earlier}
    standing = {about: one for about, one in (carried | given).items() if one}

    applied = {}
    for about, verdict in standing.items():
        if records := [record for record in about if isinstance(record, int)]:
            applied[min(records), max(records), verdict.same] = verdict
        else:
            unknown.append((verdict.left.name, verdict.right.name))
    _refuse_contradictions(applied, {end: copies[end][:1] for end in copies})
    facts = {
        "verdicts": [one.model_dump() for one in standing.values()],
        "decisions": sorted(applied),
        "not_applied": unknown,
        "notes": [_not_applied(unknown)] if unknown else [],
    }
    return Outcome(None, facts)


def _answers(
    work: Work, workbook: Place, earlier: Sequence[Judged]
) -> tuple[list[Judged], list[tuple[str, str]]]:
    """The answers with whole identities, and the names in those whose records are unknown."""
    rows = list(read_answers(workbook))
    names = {end for row in rows for end in (row.left, row.right) if isinstance(end, str)}
    numbers = find_named(work, sorted(names)) if names else {}
    records = identifier(work)(
        work.records.find(pl.Series(list(numbers.values()), dtype=pl.UInt32))
    )
    found, columns = {one.pop("record"): one for one in records.to_dicts()}, known_columns(work)
    known = {
        name: Identity(**found[at] | {"name": name}, columns=columns)
        for name, at in numbers.items()
    }
    # A row that has been applied before is about those who had its names then.
    before: dict[object, tuple[Identity, Identity]] = {
        frozenset((left.name, right.name)): (left, right) for left, right, _ in earlier
    }

    answers, unknown = [], []
    for row in rows:
        ends = row.left, row.right
        left, right = before.get(frozenset(ends)) or (
            known.get(end, end) if isinstance(end, str) else end for end in ends
        )
        if isinstance(left, Identity) and isinstance(right, Identity):
            answers.append((left, right, row.same))
        else:
            unknown.append((getattr(left, "name", str(left)), getattr(right, "name", str(right))))
    return answers, unknown


def _locate(work: Work, wanted: Collection[Identity]) -> defaultdict[Identity, list[int]]:
    """The present records that each may be, the likeliest first."""
    recognizer, found = Recognizer.of(work), defaultdict(list)
    schema = dict.fromkeys(("name", "source", "id", "text"), pl.String)
    for columns in {one.columns for one in wanted}:
        asked = [one for one in wanted if one.columns == columns]
        old, new = comparable(columns, known_columns(work))
        earlier = Table([one.model_dump() for one in asked], schema).with_columns(old)
        search = functools.partial(_search, recognizer, earlier.with_row_index("row"), new)
        matches = work.collect(work.records.map(identifier(work)).map(search))
        for row, record, _ in _believed(matches).sort("edited", "record").rows():
            found[asked[row]].append(record)
    return found


def _search(recognizer: Recognizer, earlier: Table, text: pl.Expr, now: Table) -> Table:
    """By id, and by content. Of copies, that in the same row is best."""
    now = now.with_columns(text)
    copies = earlier.join(now, on="text", suffix=" now").with_columns(
        edited=pl.col("name") != pl.col("name now"), renumbered=pl.col("id") != pl.col("id now")
    )
    moved = pl.col("renumbered")
    copies = copies.filter(moved.is_null() | (moved & recognizer.same_source()))
    first = copies.sort("edited", "record").group_by("row").head(MOST_COPIES)
    by_id = recognizer.by_id(now, earlier, FOR_A_VERDICT)
    return pl.concat([by_id, first["row", "record", "edited", "renumbered"]], how="diagonal")


def _believed(matches: Table) -> Table:
    """If a record stands unchanged under another id, whoever has its old one is someone else."""
    found = matches.filter(pl.col("renumbered").is_null())
    unchanged = found.filter(~pl.col("edited"))  # each the subject of its own verdict
    renumbered = matches.filter("renumbered").join(unchanged, on="record", how="anti")
    usurped = pl.col("edited") & pl.col("row").is_in(renumbered["row"].implode())
    return found.filter(~usurped).drop("renumbered")


def _refuse_contradictions(
    applied: dict[Decision, Verdict], records: dict[Identity, list[int]]
) -> None:
    names = {record: end.name for end in records for record in records[end]}
    same = [(left, right, 1.0) for left, right, is_same in applied if is_same]
    groups = dict(union_find(*as_table(list(applied)).filter("same")["left", "right"]).rows())
    for (left, right, is_same), verdict in applied.items():
        if not is_same and groups.get(left, left) == groups.get(right, right):
            chain = " = ".join(repr(names.get(one)) for one in strongest_path(same, left, right))
            raise Mistake(
                f"The verdicts contradict each other: {verdict.left.name!r} and "
                f"{verdict.right.name!r} are different, but {chain}.\n"
                "Change one of these pairs in the workbook. An earlier verdict yields to a new row."
            )


def _not_applied(pairs: list[tuple[str, str]]) -> str:
    listed = "; ".join(f"{left!r} and {right!r}" for left, right in pairs[:MOST_NAMED])
    more = "; more in summary.json" if len(pairs) > MOST_NAMED else ""
    return (
        f"Verdicts not applied, since a record has gone, or its id now seems to be another's: "
        f"{listed}{more}."
    )
