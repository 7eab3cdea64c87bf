"""Match: each row of a list beside its best match in a reference."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from pipeline.api import TOLERANCE, Rows, Stored, Table, Work, cells_of
from pipeline.phases.adding.rows import Amended, align, shaper
from pipeline.phases.identity.entities import Entities
from pipeline.phases.saved.columns import Correspondence
from pipeline.phases.saved.look_up import Finder
from pipeline.protocols.outcomes import InputTable, Saved
from pipeline.records.lots import sample_of
from pipeline.records.names import as_given, entity_name, in_given_order, record_name

ROWS_IN_A_BATCH = 2_000


@dataclass(frozen=True)
class Matches(Saved):
    header: list[str]
    matched: int


def find_in_result(work: Work, finder: Finder, columns: Correspondence) -> Saved:
    """Return the two best candidates of each of `work.records`, as `Finder` gives them."""

    def best(records: Table) -> Table:
        found = finder.for_cells(_under_known_names(cells_of(records), columns))
        return found.with_columns(right=records["record"].gather(found["right"]))

    return _two_best(work, work.records.select("cells"), best)


def find_in_file(work: Work, finder: Finder, table: Amended) -> Saved:
    """The same, where the list's rows follow the reference's as the records of one table."""
    tokens, first = work.tokens, table.first_new

    def best(records: Table) -> Table:
        return finder.for_tokens(records, tokens.find(records["record"]), first)

    listed = work.records.starting_at(first).map(
        lambda part: part.filter(pl.col("record") >= first)
    )
    return _two_best(work, listed, best)


def _two_best(work: Work, records: Rows, best: Callable[[Table], Table]) -> Saved:
    def in_batches(part: Table) -> Table:
        found = map(best, list(part.iter_slices(ROWS_IN_A_BATCH)) or [part])
        return pl.concat(some.filter(pl.col("rank") < 2) for some in found)

    return Saved(work.save(records.map(in_batches), key="right"))


def _under_known_names(
    cells: dict[str, pl.Series], columns: Correspondence
) -> dict[str, pl.Series]:
    """Rename the columns, join the parts of a known column, and cut a whole into known parts."""
    known = {columns.same[name]: cells[name] for name in columns.same}
    for whole in dict.fromkeys(columns.wholes.values()):
        parts = [part for part, of in columns.wholes.items() if of == whole]
        if all(part in cells for part in parts):
            joined = pl.concat_str((cells[part] for part in parts), separator=" ")
            known[whole] = pl.select(joined).to_series()
        else:
            pieces = cells[whole].str.strip_chars().str.splitn(" ", len(parts)).struct.unnest()
            known |= zip(parts, pieces.fill_null(""), strict=True)
    return known or {"": next(iter(cells.values()))}


def side_by_side(
    work: Work, reference: InputTable, entities: Entities | None, found: Saved, threshold: float
) -> Matches:
    """Return a row for each of `work.records`, in the order of their file.

    If the best candidate is under the threshold there is no match, and it is the runner-up.
    """
    own, theirs = _shown(work.table), _shown(reference)
    name, their_name = map(record_name, (work.has_several_sources, reference.has_several_sources))
    candidates, records = found.rows, reference.rows

    def named(numbers: pl.Series) -> pl.Series:
        ids = Table({column: records.get(column, numbers) for column in ("source", "id")})
        return ids.select(their_name).to_series()

    def rows(part: Table) -> Table:
        is_match = (pl.col("rank") == 0) & (pl.col("score") >= threshold - TOLERANCE)
        near, listed = candidates.find(part["record"]), part.select(right="record")
        best, second = (
            listed.join(
                some.sort("rank").unique("right", keep="first"),
                "right",
                "left",
                maintain_order="left",
            )
            for some in (near.filter(is_match), near.filter(~is_match))
        )
        homes = {home for home, _ in theirs.values()}
        matched = Table({home: records.get(home, best["left"]) for home in homes})
        entity = (
            entities.rows.get("entity", best["left"])
            if entities
            else best["left"].clear(part.height)
        )
        columns = [
            part.select(name).to_series(),
            named(best["left"]),
            best["score"],
            entity.to_frame().select(entity_name(pl.first())).to_series(),
            named(second["left"]),
            second["score"],
            *as_given(part, own).values(),
            *as_given(matched, theirs).values(),
        ]
        return Table({"line": part["line"], **{str(n): one for n, one in enumerate(columns)}})

    saved = in_given_order(work, work.records.map(rows))
    header = ["id", "match", "score", "entity", "runner_up", "runner_up_score", *own]
    header += [f"match_{column}" for column in theirs]
    matched = work.total(saved, rows=pl.col("1").is_not_null())["rows"]
    return Matches(saved, header, matched, status=f"{matched:,} of {saved.size:,} rows matched")


def _shown(table: InputTable) -> dict[str, tuple[str, str]]:
    return {name: place for name, place in table.header.items() if place[0] in ("cells", "carried")}


def stack(work: Work, listed: InputTable, columns: Correspondence, ignored: list[str]) -> Amended:
    """Return the reference's records and then the list's, as two sources of one table."""
    ids: dict[str, str | None] = {"reference": None, "list": None}
    reference = replace(work.table, id_columns=ids, source_column=None, has_several_sources=True)
    listed = replace(listed, id_columns=ids)
    both = align(replace(work, inputs={"records": reference}), listed, columns, [])
    # The reference's other columns stay, since they show what its records are.
    known = {*work.columns, *columns.wholes, *columns.wholes.values()}
    kept = [name for name in both.columns if name in known and name not in ignored] or both.columns
    both = replace(both, columns=kept, header={name: ("cells", name) for name in kept})
    under_header = shaper(both, {})

    def of_source(source: str, rows: Stored) -> Stored:
        named = rows.map(lambda part: under_header(part).with_columns(source=pl.lit(source)))
        return work.save(named.map(lambda part: part.drop("record"))).numbered("record")

    rows = work.concat(of_source("reference", work.records), of_source("list", both.rows))
    table = replace(both, rows=rows, sample=sample_of(work, rows), notes=[], status="")
    return Amended(**vars(table), first_new=work.size)
