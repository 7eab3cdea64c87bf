"""Puts the links and the golden records in the database that `--write-to` names."""

import contextlib
import itertools

import polars as pl
import pyarrow as pa

from pipeline.api import Table
from pipeline.databases.addresses import destination
from pipeline.databases.spools import Spool
from pipeline.databases.writing import Destination
from pipeline.errors import WashError
from pipeline.fingerprints import fingerprint
from pipeline.graph.declarations import Graph
from pipeline.planning.plan import Plan
from pipeline.reading.snapshots import Snapshot
from pipeline.reading.tables import distinct_names
from pipeline.results.tables import tables
from pipeline.results.writing import Content
from pipeline.storage.location import Location
from pipeline.workspace.folder import Summary

WRITTEN = ("links", "golden")
ROOM_FOR_A_NUMBER = len(" (9999)")


def check_database(plan: Plan, cleans: bool) -> None:
    """Stop before any matching if the database cannot be reached, or a table is in the way."""
    if plan.settings.write_to:
        _destination(plan).check(_names(plan, cleans))


def is_in_database(plan: Plan, summary: Summary) -> bool:
    """Whether the database, if there is one, still holds the result of this summary."""
    if not plan.settings.write_to:
        return True
    written = summary["database"]
    return _destination(plan).holds(written["tables"], written["version"])


def write_to_database(graph: Graph, cleans: bool) -> Summary:
    """Write the tables, and return what the summary should say about that."""
    plan = graph.plan
    if not plan.settings.write_to:
        return {}
    target, makers = _destination(plan), tables(plan, cleans)
    contents = {name: makers[table](graph) for name, table in _names(plan, cleans).items()}
    version = fingerprint([phase.checkpoint.folder.name for phase in graph.result_phases(cleans)])
    with contextlib.ExitStack() as stack:
        spools = {name: stack.enter_context(contextlib.closing(Spool())) for name in contents}
        for name, content in contents.items():
            _fill(spools[name], content, target.address.plugin.longest_name)
        try:
            target.replace(spools, version)
        except WashError:
            plan.folder.tidy(lambda checkpoint: True)  # With no draft, the last result is whole.
            raise
    sizes = {name: content.size for name, content in contents.items()}
    return {"database": {"address": str(target.address), "tables": sizes, "version": version}}


def _names(plan: Plan, cleans: bool) -> dict[str, str]:
    """Map the name of each table in the database to its name in the result folder."""
    return {plan.settings.prefix + name: name for name in WRITTEN if name in tables(plan, cleans)}


def _destination(plan: Plan) -> Destination:
    inputs = [table for file in plan.files if isinstance(file, Snapshot) for table in file.results]
    address = destination(str(plan.settings.write_to))
    return Destination(address, _names(plan, True), inputs, list(map(Location, plan.digests)))


def _fill(spool: Spool, content: Content, longest_name: int) -> None:
    parts = content.rows.tables()
    first = next(parts)
    header = [_shortened(name, longest_name) for name in content.header or first.columns]
    names = distinct_names(header, str.lower)  # To most databases, `Size` is our `size`.
    schema = pa.schema(zip(names, map(_arrow_type, first.dtypes), strict=True))
    plain = (_plain(part).rename_columns(names) for part in itertools.chain([first], parts))
    spool.fill(schema, (batch for table in plain for batch in table.cast(schema).to_batches()))


def _shortened(name: str, longest: int) -> str:
    encoded = name.encode()
    if len(encoded) <= longest:
        return name
    return encoded[: longest - ROOM_FOR_A_NUMBER].decode(errors="ignore")


def _arrow_type(kind: pl.DataType) -> pa.DataType:
    return pa.int64() if kind.is_integer() else pa.float64() if kind.is_float() else pa.string()


def _plain(part: Table) -> pa.Table:
    """Make blank cells null, and round scores as the result's files do."""
    scores = pl.col(pl.Float32, pl.Float64).cast(pl.Float64).round(4)
    return part.with_columns(scores, pl.col(pl.String).replace("", None)).to_arrow()
