"""Resolves `--data` (files, folders, globs, databases and lists of them) to sources."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath

from pipeline.databases.addresses import URL, Address, database_in, server_at
from pipeline.errors import Mistake
from pipeline.reading.snapshots import Snapshot, Snapshots
from pipeline.reading.tables import readers_fingerprint
from pipeline.storage.location import Location
from pipeline.workspace.folder import LITTER, ResultFolder, is_our_table

# Hidden files, and the markers that Hadoop, Spark and Parquet writers put beside their parts.
NOT_A_TABLE = re.compile(
    r"\..*|_(SUCCESS|temporary|logs|delta_log|(common_|spark_)?metadata|(started|committed)_\w+)"
)

Take = Callable[[Address], Snapshot]


@dataclass(frozen=True)
class Source:
    name: str
    location: Location  # one file, a folder of parts, or the snapshot of a table
    files: tuple[Location, ...]
    readers: str = field(default_factory=readers_fingerprint)


def stem(location: Location) -> str:
    return PurePosixPath(re.sub(r"(?<=\.\w{3})\.zip$|\.gz$", "", location.name)).stem


def existing_file(name: str, role: str) -> Location:
    location = Location.of(name)
    if location.size is None:
        raise Mistake(f"There is no {role} {name!r}. Check its name and the working directory.")
    return location


def find_sources(
    data: list[str] | dict[str, str],
    table: str | None = None,
    select: str | None = None,
    snapshots: Snapshots | None = None,
) -> list[Source]:
    """Return the sources in order of name. A mapping gives each path's source its name.

    Each database gives the rows of `table` or `select`, or else those of its only table.
    """
    take = partial((snapshots or Snapshots()).of, table=table, select=select)
    if isinstance(data, dict):
        sources = [_named_source(name, path, take) for name, path in data.items()]
    else:
        sources = _sources_named_after_files(data, take)
    if not sources:
        raise Mistake("There is no input. Name it with --data, --parms or --config.")
    for source in sources:
        if all(file.size == 0 for file in source.files):
            raise Mistake(
                f"{source.location} is empty: it has no bytes, not even a header. Export it again."
            )
    return sorted(sources, key=lambda source: source.name)


def require_database(sources: list[Source]) -> None:
    if not any(isinstance(file, Snapshot) for source in sources for file in source.files):
        raise Mistake(
            f"--table and --select are for a database, and {sources[0].location} is none. "
            "Leave them out."
        )


def _named_source(name: str, path: str, take: Take) -> Source:
    if not name.strip():
        raise Mistake("A source has a blank name. Give each of them a name.")
    found = _sources_named_after_files([path], take)
    if len(found) != 1:
        raise Mistake(f"The source {name!r} must be one file, or one folder of parts.")
    return replace(found[0], name=name)


def _sources_named_after_files(paths: list[str], take: Take) -> list[Source]:
    found: dict[Location, list[Location]] = {}
    for path in paths:
        for named in _locations(path):
            found |= _with_snapshots(named, take)
    labels = {location: stem(location) for location in found}
    if len(set(labels.values())) < len(found):
        root = posixpath.commonpath([f"/{location.address}" for location in found])
        labels = {location: posixpath.relpath(f"/{location.address}", root) for location in found}
    return [Source(labels[one], one, tuple(files)) for one, files in found.items()]


def _with_snapshots(named: Location | Address, take: Take) -> dict[Location, list[Location]]:
    """Map sources to their files, with a snapshot in the place of each database."""
    if isinstance(named, Address):
        return {take(named): [take(named)]}

    def readable(file: Location) -> Location:
        return take(database) if (database := database_in(file)) else file

    return {readable(one): list(map(readable, files)) for one, files in _split(named).items()}


def _locations(name: str) -> Sequence[Location | Address]:
    if server := server_at(name):
        return [server]
    if (url := URL.match(name)) and server_at(url[0]):  # the first of a list
        return _listed(name)
    if name and Location.of(name).exists():
        return [Location.of(name)]
    if matches := name and _without_results(Location.of(name).matches()):
        # A glob leaves out result tables, which must be asked for by name.
        kept = [one for one in matches if name.endswith(one.name) or not is_our_table(one)]
        if not kept:
            raise Mistake(f"All that {name!r} matches is among the results. Name the input itself.")
        return kept
    if "," in name:
        return _listed(name)
    raise Mistake(f"There is no input {name!r}. Check its name and the working directory.")


def _listed(names: str) -> list[Location | Address]:
    found: list[Location | Address] = []
    while names := names.lstrip(", "):
        url = URL.match(names)
        item = url[0] if url and server_at(url[0]) else names.partition(",")[0]
        found += _locations(item.strip())
        names = names[len(item) :]
    return found


def _split(path: Location) -> dict[Location, list[Location]]:
    """Map sources to their files. A folder is one source if its files' names differ in digits."""
    if not path.is_folder():
        return {path: [path]}
    if ResultFolder(path).is_ours():
        raise Mistake(f"{path} is a result folder. Name one of its tables, or the input itself.")
    files = _without_results(
        one
        for one in path.children()
        if not (NOT_A_TABLE.fullmatch(one.name) or one.name in LITTER)
    )
    if inner := [file.name for file in files if file.is_folder()]:
        raise Mistake(
            f"The folder {path} holds the folder {inner[0]!r}. Name its files with a glob."
        )
    if not files:
        raise Mistake(f"The folder {path} has no files in it. Name the files to wash.")
    patterns = {re.sub(r"^part\b.*|\d+", "", file.name.lstrip("_")) for file in files}
    return {path: files} if len(patterns) == 1 else {file: [file] for file in files}


def _without_results(locations: Iterable[Location]) -> list[Location]:
    return [one for one in locations if not (one.is_folder() and ResultFolder(one).is_ours())]
