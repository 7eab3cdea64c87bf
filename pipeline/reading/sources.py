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
    place: Location  # one file, or a folder of parts
    files: tuple[Location, ...]


def stem(place: Location) -> str:
    return PurePosixPath(re.sub(r"(?<=\.\w{3})\.zip$|\.gz$", "", place.name)).stem


def existing_file(name: str, role: str) -> Location:
    place = Location.of(name)
    if place.size is None:
        raise Mistake(f"There is no {role} {name!r}. Check its name and the working directory.")
    return place


def find_sources(names: list[str]) -> list[Source]:
    """The sources in order of name, however they were listed."""
    found = dict(source for name in names for place in _places(name) for source in _split(place))
    if not found:
        raise Mistake("There is no input. Name it with --data, --parms or --config.")
    for place, files in found.items():
        if all(file.size == 0 for file in files):
            raise Mistake(f"{place} is empty: it has no bytes, not even a header. Export it again.")
    labels = {place: stem(place) for place in found}
    if len(set(labels.values())) < len(found):
        root = posixpath.commonpath([f"/{place.address}" for place in found])
        labels = {place: posixpath.relpath(f"/{place.address}", root) for place in found}
    sources = [Source(labels[place], place, files) for place, files in found.items()]
    return sorted(sources, key=lambda source: source.name)


def _places(name: str) -> list[Location]:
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
        return [place for item in items for place in _places(item)]
    raise Mistake(f"There is no input {name!r}. Check its name and the working directory.")


def _split(place: Location) -> Iterator[tuple[Location, tuple[Location, ...]]]:
    """A file is a source, and so is a folder of parts. Any other folder has one for each file."""
    if not place.is_folder():
        yield place, (place,)
        return
    if ResultFolder(place).is_ours():
        raise Mistake(f"{place} is a result folder. Name one of its tables, or the input itself.")
    files = _without_results(
        [one for one in place.children() if not one.name.startswith((".", "_"))]
    )
    if inner := [file.name for file in files if file.is_folder()]:
        raise Mistake(
            f"The folder {place} holds the folder {inner[0]!r}. Name its files with a glob."
        )
    if not files:
        raise Mistake(f"The folder {place} has no files in it. Name the files to wash.")
    patterns = {re.sub(r"^part\b.*|\d+", "", file.name) for file in files}
    if len(patterns) == 1:
        yield place, tuple(files)
    else:
        yield from ((file, (file,)) for file in files)


def _without_results(places: list[Location]) -> list[Location]:
    return [place for place in places if not (place.is_folder() and ResultFolder(place).is_ours())]
