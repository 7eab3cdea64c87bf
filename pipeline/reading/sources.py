"""From what `--data` says to the files that it means."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from pipeline.errors import Mistake
from pipeline.storage.location import Location
from pipeline.workspace.folder import ResultFolder, is_our_table


@dataclass(frozen=True)
class Source:
    name: str
    location: Location  # one file, or a folder of parts
    files: tuple[Location, ...]


def stem(location: Location) -> str:
    return PurePosixPath(re.sub(r"(?<=\.\w{3})\.zip$|\.gz$", "", location.name)).stem


def existing_file(name: str, role: str) -> Location:
    location = Location.of(name)
    if location.size is None:
        raise Mistake(f"There is no {role} {name!r}. Check its name and the working directory.")
    return location


def find_sources(names: list[str]) -> list[Source]:
    """The sources in order of name, however they were listed."""
    found = dict(
        source for name in names for location in _locations(name) for source in _split(location)
    )
    if not found:
        raise Mistake("There is no input. Name it with --data, --parms or --config.")
    for location, files in found.items():
        if all(file.size == 0 for file in files):
            raise Mistake(
                f"{location} is empty: it has no bytes, not even a header. Export it again."
            )
    labels = {location: stem(location) for location in found}
    if len(set(labels.values())) < len(found):
        root = posixpath.commonpath([f"/{location.address}" for location in found])
        labels = {location: posixpath.relpath(f"/{location.address}", root) for location in found}
    sources = [Source(labels[location], location, files) for location, files in found.items()]
    return sorted(sources, key=lambda source: source.name)


def _locations(name: str) -> list[Location]:
    if name and Location.of(name).exists():
        return [Location.of(name)]
    if matches := name and _without_results(Location.of(name).matches()):
        # A result's table is input only if it is asked for by name.
        kept = [one for one in matches if name.endswith(one.name) or not is_our_table(one)]
        if not kept:
            raise Mistake(f"All that {name!r} matches is among the results. Name the input itself.")
        return kept
    if "," in name:
        items = filter(None, map(str.strip, name.split(",")))
        return [location for item in items for location in _locations(item)]
    raise Mistake(f"There is no input {name!r}. Check its name and the working directory.")


def _split(location: Location) -> Iterator[tuple[Location, tuple[Location, ...]]]:
    """A file is a source, and so is a folder of parts. Any other folder has one for each file."""
    if not location.is_folder():
        yield location, (location,)
        return
    if ResultFolder(location).is_ours():
        raise Mistake(
            f"{location} is a result folder. Name one of its tables, or the input itself."
        )
    files = _without_results(
        [one for one in location.children() if not one.name.startswith((".", "_"))]
    )
    if inner := [file.name for file in files if file.is_folder()]:
        raise Mistake(
            f"The folder {location} holds the folder {inner[0]!r}. Name its files with a glob."
        )
    if not files:
        raise Mistake(f"The folder {location} has no files in it. Name the files to wash.")
    patterns = {re.sub(r"^part\b.*|\d+", "", file.name) for file in files}
    if len(patterns) == 1:
        yield location, tuple(files)
    else:
        yield from ((file, (file,)) for file in files)


def _without_results(locations: list[Location]) -> list[Location]:
    return [
        location
        for location in locations
        if not (location.is_folder() and ResultFolder(location).is_ours())
    ]
