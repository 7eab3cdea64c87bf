"""Finding an earlier run's records among the present ones."""

import functools
from collections.abc import Callable

import polars as pl

from pipeline.files.past import Past
from pipeline.flow.rows import Rows, Table
from pipeline.flow.work import Work
from pipeline.phases.names import identifier, known_columns
from pipeline.phases.resemblance import FOR_AN_ENTITY, Recognizer, comparable, lasting

Pairing = Callable[[Table, Table], Table]


def recognize(work: Work, past: Past) -> Rows:
    """Each earlier `row` and what it `was`, with its present `record` if it has one.

    Content goes before an edited record's id, which renumbering may have given to a relative.
    """
    recognizer, (old, new) = Recognizer.of(work), comparable(past.columns, known_columns(work))
    present = work.records.map(identifier(work))
    earlier = work.load(past.rows()).map(lambda part: part.drop_nulls("entity"))
    old_core, new_core = lasting(work, earlier, past.size, present)
    steps: list[tuple[str, Pairing]] = [
        ("id", recognizer.unedited),
        ("text", functools.partial(_copies, "text")),
        ("core", functools.partial(_copies, "core")),
        ("id", functools.partial(recognizer.by_id, least=FOR_AN_ENTITY)),
    ]
    rows = [
        earlier.map(
            lambda part: part.select("row", "source", "id", old, core=old_core, was="entity")
        ),
        present.map(lambda part: part.select("record", "source", "id", new, core=new_core)),
    ]
    for key, pairing in steps:
        # Those that lack the key are spread out by whatever they have.
        known = [pl.col(name).cast(pl.String) for name in (key, "^row$", "^record$")]
        sides = [one.by(pl.coalesce(known)) for one in rows]
        rows = [work.group(functools.partial(_paired, pairing), *sides)]
    return rows[0].map(lambda part: part.drop_nulls("row")["row", "was", "record"])


def _paired(pairing: Pairing, *parts: Table) -> Table:
    """A row and a record that are paired become one, which has no text and waits no more."""
    part = pl.concat(parts, how="diagonal")
    waiting = part.drop_nulls("text")
    found = pairing(
        waiting.drop_nulls("record").drop("row"), waiting.drop_nulls("row").drop("record")
    )
    for each in ("row", "record"):
        found = found.filter(pl.col(each).is_first_distinct())
    rest = part.join(found, on="row", how="anti").join(found, on="record", how="anti")
    return pl.concat([rest, part["row", "was"].join(found["row", "record"], "row")], how="diagonal")


def _copies(column: str, now: Table, before: Table) -> Table:
    """Of several with the same content, the first goes with the first."""
    copy = pl.int_range(pl.len()).over(column).alias("copy")
    rows, records = (
        side.sort(key).select(key, column, copy) for side, key in ((before, "row"), (now, "record"))
    )
    return rows.join(records, on=[column, "copy"])
