"""The files of a result, written a part at a time."""

import io
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl
import yaml

from pipeline.files.folder import LINKS
from pipeline.files.parms import parms_text
from pipeline.files.place import Place
from pipeline.files.sources import stem
from pipeline.flow.rows import Table
from pipeline.flow.stored import Stored
from pipeline.flow.work import Outcome
from pipeline.plan import Choice, Plan

SETTINGS, PAIRS, PARMS = "settings.yaml", "pairs.csv", "parms.txt"


def file_names(plan: Plan) -> list[str]:
    extras = {
        link_index_name(plan): plan.settings.link_index,
        PAIRS: plan.settings.pairs,
        PARMS: plan.tuner,
    }
    return [LINKS, SETTINGS, *filter(extras.get, extras)]


def link_index_name(plan: Plan) -> str:
    return f"{stem(plan.sources[0].place)}-LinkIndex.txt"


def write_all(folder: Place, plan: Plan, outcomes: Mapping[str, Outcome]) -> None:
    """From the outcome of each phase, by its name."""
    read, tokens, links = outcomes["Read"], outcomes["Count"], outcomes["Links"]
    assert links.rows is not None
    columns = [
        "id",
        "cluster",
        "confidence",
        *(["source"] if read.facts["several_sources"] else []),
    ]
    tables = (table[columns] for table in links.rows.select(*columns).tables())
    _write_table(folder / LINKS, tables, links.rows.size, plan.settings.rows_per_file)
    if plan.settings.link_index:
        shown = tokens.rows if plan.settings.link_index == "tokens" else None
        _write_link_index(folder / link_index_name(plan), links.rows, shown)
    if "NamePairs" in outcomes and (pairs := outcomes["NamePairs"].rows):
        _write_table(folder / PAIRS, pairs.tables(), pairs.size, plan.settings.rows_per_file)
    if "Tune" in outcomes:
        plugins = {kind: {"name": one.name, **one.settings} for kind, one in plan.plugins.items()}
        settings = {**plan.settings.model_dump(), **read.facts["discovered"], **plugins}
        (folder / PARMS).write(parms_text(settings).encode())
    _write_settings(folder / SETTINGS, plan, read.facts["discovered"])


def _write_table(place: Place, tables: Iterable[Table], size: int, rows_per_file: int) -> None:
    """One CSV file or, for more rows than one would serve, a folder of them."""
    if size <= rows_per_file:
        with place.writing() as file:
            for number, table in enumerate(tables):
                file.write(_csv(table, include_header=number == 0))
        return
    place.create()
    slices = (rows for table in tables for rows in table.iter_slices(rows_per_file))
    for number, rows in enumerate(slices):
        (place / f"part-{number:05}.csv").write(_csv(rows))
    (place / "_SUCCESS").write(b"")


def _write_link_index(place: Place, links: Stored, tokens: Stored | None) -> None:
    """The original's format, with each record's tokens if they are given."""
    with place.writing() as file:
        file.write(b"RefID, ClusterID\n")
        for table in links.tables():
            line = pl.format("{}, {}", "name", "cluster")
            if tokens:
                found = tokens.select("text").find(table["record"])
                texts = found.group_by("record").agg(text=(" " + pl.col("text")).str.join())
                table = table.join(texts, on="record", how="left", maintain_order="left")
                line = line + "," + pl.col("text").fill_null("")
            file.write(_csv(table.select(line), include_header=False, quote_style="never"))


def _write_settings(place: Place, plan: Plan, discovered: Mapping[str, Any]) -> None:
    """Everything but `out`, so that using a copy as a template cannot replace this result."""

    def described(choice: Choice) -> dict[str, Any]:
        return {"name": choice.name, **choice.settings}

    settings = {
        **plan.settings.model_dump(mode="json", exclude={"out"}),
        **discovered,
        **{kind: described(choice) for kind, choice in plan.plugins.items()},
        "correctors": [described(choice) for choice in plan.correctors],
    }
    place.write(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).encode())


def _csv(table: Table, **options: Any) -> bytes:
    buffer = io.BytesIO()
    table.write_csv(buffer, float_precision=4, **options)
    return buffer.getvalue()
