"""What look-ups have loaded in this process, by the folder of its data set."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from pipeline.storage.location import Location

T = TypeVar("T")


@dataclass
class _Shelf:
    """All that is known of one data set."""

    loaded: dict[object, Any] = field(default_factory=dict)
    locks: dict[object, threading.Lock] = field(default_factory=dict)
    verified: dict[str, object] = field(default_factory=dict)  # each checked file's stamp
    idle_jobs: int = 0


_shelves: dict[Location, _Shelf] = {}


def _shelf(folder: Location) -> _Shelf:
    return _shelves.get(folder) or _shelves.setdefault(folder, _Shelf())


def cached(folder: Location, name: object, load: Callable[[], T]) -> T:
    """Call `load` once for each name in a data set, whatever the number of threads."""
    shelf = _shelf(folder)
    shelf.idle_jobs = 0
    with shelf.locks.setdefault(name, threading.Lock()):
        if name not in shelf.loaded:
            shelf.loaded[name] = load()
        return cast(T, shelf.loaded[name])


def verified_stamps(folder: Location) -> dict[str, object]:
    """Map the names of a data set's files to their stamps when their checksums were right."""
    return _shelf(folder).verified


def forget_shards(*but: Location) -> None:
    """Release what is loaded, except from the data sets in these folders."""
    for folder, shelf in list(_shelves.items()):
        if not but:
            _shelves.pop(folder, None)
        elif not _is_inside(folder, but):
            shelf.loaded, shelf.locks = {}, {}


def forget_shards_in(parent: Location) -> None:
    """Release only the data sets in this folder. Other threads may go on."""
    for folder in list(_shelves):
        if _is_inside(folder, (parent,)):
            _shelves.pop(folder, None)


def forget_idle_shards(most_jobs: int) -> None:
    """Count a new job, and release the data sets that so many have not looked anything up in."""
    for folder, shelf in list(_shelves.items()):
        shelf.idle_jobs += 1
        if shelf.idle_jobs > most_jobs:
            del _shelves[folder]


def _is_inside(folder: Location, parents: tuple[Location, ...]) -> bool:
    return any(folder.address.startswith(f"{parent.address}/") for parent in parents)
