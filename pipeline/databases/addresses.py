"""Tells a database from a file of records, and finds the plugin that speaks to it."""

import posixpath
import re
from dataclasses import dataclass

from pipeline.databases.isolation import first_bytes
from pipeline.databases.passwords import VARIABLE, expanded, refuse_password
from pipeline.errors import Mistake
from pipeline.protocols.databases import Database
from pipeline.registry import installed
from pipeline.storage.location import Location

# The commas before the path separate a server's hosts. Any other starts the next input.
URL = re.compile(r"(\w+)://[^/]*(/[^,]*)?")


@dataclass(frozen=True)
class Address:
    """Where a database is. Any `${NAME}` stays as it was written, so the location can be shown."""

    location: Location
    plugin: Database

    def __str__(self) -> str:
        return str(self.location)

    @property
    def is_file(self) -> bool:
        return self.plugin.signature is not None and self.location.address.startswith("/")

    @property
    def for_the_driver(self) -> str:
        return self.location.address if self.is_file else expanded(self.location.address)

    @property
    def name(self) -> str:
        """A name for the database that gives away no variable's value."""
        if self.is_file:
            return posixpath.splitext(self.location.name)[0]
        path = re.fullmatch(r"\w+://[^/]*/([\w.-]+)(\?.*)?", self.location.address)
        return path[1] if path else self.plugin.name


def server_at(name: str) -> Address | None:
    """Return the server that a URL names, or a variable that holds one. Otherwise return None."""
    refuse_password(name)
    is_variable = VARIABLE.fullmatch(name)
    url = URL.match(expanded(name)) if is_variable else URL.fullmatch(name)
    for plugin in _plugins():
        if url and url[1] in plugin.schemes:
            return Address(Location(name), plugin)
    if is_variable:
        raise Mistake(f"{name} does not hold the URL of a database. Check the variable.")
    return None


def database_in(file: Location) -> Address | None:
    """Return the database that a local file holds, whatever its name. Otherwise return None."""
    plugin = file.is_local and file.size and plugin_for(first_bytes(file))
    return Address(file, plugin) if plugin else None


def plugin_for(start: bytes) -> Database | None:
    """Return the plugin of the database whose files start with these bytes, if there is one."""
    return next(
        (one for one in _plugins() if one.signature and re.match(one.signature, start)), None
    )


def destination(name: str) -> Address:
    """Return the database that `--write-to` names, which may be a file that is yet to be made."""
    if found := server_at(name) or database_in(file := Location.of(name)):
        return found
    if file.is_local and not (file.size or file.is_folder()):
        for plugin in _plugins():
            if file.name.lower().endswith(plugin.endings):
                return Address(file, plugin)
    schemes = [f"{one.schemes[0]}://" for one in _plugins() if one.schemes]
    endings = [one.endings[0] for one in _plugins() if one.endings]
    raise Mistake(
        f"{file} is no database. Give --write-to a URL that starts with {' or '.join(schemes)}, "
        f"a database file on this machine, or a new name that ends in {' or '.join(endings)}."
    )


def _plugins() -> list[Database]:
    return installed().of_kind("database")
