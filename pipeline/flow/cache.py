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
    loaded_briefly: dict[object, Any] = field(default_factory=dict)
    locks: dict[object, threading.Lock] = field(default_factory=dict)
    idle_turns: int = 0


_shelves: dict[Location, _Shelf] = {}


def _shelf(folder: Location) -> _Shelf:
    return _shelves.get(folder) or _shelves.setdefault(folder, _Shelf())


def cached(folder: Location, name: object, load: Callable[[], T], briefly: bool = False) -> T:
    """Call `load` once for each name in a data set, whatever the number of threads.

    What is quick to load again, and large, is kept `briefly`: for the present job or phase.
    """
    shelf = _shelf(folder)
    shelf.idle_turns = 0
    with shelf.locks.setdefault(name, threading.Lock()):
        if name not in (loaded := shelf.loaded_briefly if briefly else shelf.loaded):
            loaded[name] = load()
        return cast(T, loaded[name])


def is_cached(folder: Location, name: object) -> bool:
    return name in _shelf(folder).loaded


def forget_shards() -> None:
    _shelves.clear()


def forget_shards_in(parent: Location) -> None:
    """Release only the data sets in this folder. Other threads may go on."""
    for folder in list(_shelves):
        if f"{folder.address}/".startswith(f"{parent.address}/"):
            _shelves.pop(folder, None)


def forget_idle_shards(most_turns: int) -> None:
    """Count a new job or phase, and release the data sets that so many have not looked up."""
    for folder, shelf in list(_shelves.items()):
        shelf.idle_turns, shelf.loaded_briefly = shelf.idle_turns + 1, {}
        if shelf.idle_turns > most_turns:
            _shelves.pop(folder, None)
