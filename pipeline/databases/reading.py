"""Copies a table, or the rows of a query, out of a database."""

import re
from functools import partial
from typing import NamedTuple

from pipeline.databases.addresses import Address
from pipeline.databases.isolation import isolated
from pipeline.databases.ownership import is_ours
from pipeline.databases.spools import Spool
from pipeline.databases.transactions import transaction
from pipeline.errors import Mistake, suggest
from pipeline.protocols.databases import DatabaseTable

MOST_LISTED = 20
# With any comments after it. A quote shows that what looks like one may be within a string.
LAST_SEMICOLON = re.compile(r""";\s*(--[^'"\n]*(\n\s*|$))*$""")


class Copied(NamedTuple):
    table: str | None  # None for a query
    results: list[DatabaseTable]  # the tables of ours that the rows came from


def copy(address: Address, table: str | None, select: str | None, spool: Spool) -> Copied:
    """Fill the spool in one read-only transaction."""
    call = partial(_copy, address, table, select, spool)
    return isolated(address.location, call, [spool.descriptor])


def _copy(address: Address, name: str | None, select: str | None, spool: Spool) -> Copied:
    database = address.plugin
    with transaction(address) as cursor:
        tables = database.tables(cursor)
        if select:
            words = select.lower()
            used = [one for one in tables if re.search(_whole(one.name.lower()), words)]
            name, select = None, LAST_SEMICOLON.sub("", select)
        else:
            used = [table := _named(address, tables, name)]
            name, select = table.name, f"SELECT * FROM {database.quoted(table.schema, table.name)}"
        rows = database.read(cursor, select)
        spool.fill(rows.schema, rows)
    return Copied(name, list(filter(is_ours, used)))


def _whole(name: str) -> str:
    return rf"(?<!\w){re.escape(name)}(?!\w)"


def _named(address: Address, tables: list[DatabaseTable], name: str | None) -> DatabaseTable:
    """Find a table in the catalogue, so that what the user wrote never becomes SQL."""
    qualified = {f"{one.schema}.{one.name}": one for one in tables}
    bare = {one.name: one for one in tables if one.is_visible}
    usual = sorted([*bare, *(key for key, one in qualified.items() if not one.is_visible)])
    known = qualified | bare
    if name in known:
        return known[name]
    if name is None:
        found = [one for one in tables if not is_ours(one)]
    else:
        found = [one for key, one in known.items() if key.lower() == name.lower()]
    if len(found) == 1:
        return found[0]
    if not tables:
        raise Mistake(f"{address} has no tables. Check its name.")
    asked = "several tables" if name is None else f"no table {name!r}"
    choices = suggest(name or "", usual, MOST_LISTED)
    raise Mistake(f"{address} has {asked}. Name one with --table, or pass --select. {choices}")
