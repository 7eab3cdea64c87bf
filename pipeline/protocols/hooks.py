"""The pluggy hooks by which a package registers its plugins and methods."""

from collections.abc import Iterable, Mapping
from typing import Any

import pluggy

from pipeline.protocols.plugin import Plugin

hookspec = pluggy.HookspecMarker("dwm")
hookimpl = pluggy.HookimplMarker("dwm")


@hookspec
def dwm_plugins() -> Iterable[type[Plugin]]:
    """Return plugin classes, of any kinds."""
    raise NotImplementedError


@hookspec
def dwm_methods() -> Mapping[str, Mapping[str, Any]]:
    """Return methods by name. A method is a choice of plugins, written as in a config file."""
    raise NotImplementedError
