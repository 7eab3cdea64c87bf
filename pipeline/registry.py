"""Finds the installed plugins, built-in or not, through the `dwm` entry-point group."""

import functools
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from pipeline.errors import Mistake, suggest
from pipeline.protocols import hooks
from pipeline.protocols.kinds import KINDS
from pipeline.protocols.plugin import Plugin, Settings
from pipeline.protocols.roles import Role


@dataclass(frozen=True)
class Entry:
    plugin: type[Plugin]
    package: str
    version: str


@dataclass
class Registry:
    entries: list[Entry] = field(default_factory=list)
    methods: dict[str, list[Mapping[str, Any]]] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # a sentence for each broken package

    def add(self, point: EntryPoint) -> None:
        """Register all that one entry point offers or, if it is broken, none of it."""
        package, version = (point.dist.name, point.dist.version) if point.dist else (point.name, "")
        manager = pluggy.PluginManager("dwm")
        manager.add_hookspecs(hooks)
        try:
            manager.register(point.load(), name=point.name)
            manager.check_pending()
            plugins = [_checked(plugin) for offer in manager.hook.dwm_plugins() for plugin in offer]
            methods = [method for offer in manager.hook.dwm_methods() for method in offer.items()]
        except (Exception, SystemExit) as error:
            self.faults.append(
                f"The plugin package {package} {version} is broken and was left out: "
                f"{type(error).__name__}: {error}"
            )
            return
        self.entries += [Entry(plugin, package, version) for plugin in plugins]
        for name, method in methods:
            self.methods.setdefault(name, []).append(method)

    def entry(self, kind: str, name: str) -> Entry:
        of_kind = [entry for entry in self.entries if entry.plugin.kind == kind]
        named = [entry for entry in of_kind if entry.plugin.name == name]
        if not named:
            raise self._unknown(kind, name, [entry.plugin.name for entry in of_kind])
        if len(named) > 1:
            packages = " and ".join(entry.package for entry in named)
            raise Mistake(f"Both {packages} have a {kind} named {name!r}. Uninstall one of them.")
        return named[0]

    def of_kind(self, kind: str) -> list[Any]:
        """Return all plugins of a kind that need no settings, with their defaults."""
        names = (entry.plugin.name for entry in self.entries if entry.plugin.kind == kind)
        plugins = (self.entry(kind, name).plugin for name in names)
        return [
            plugin()
            for plugin in plugins
            if not any(one.is_required() for one in plugin.settings_class().model_fields.values())
        ]

    def method(self, name: str) -> Mapping[str, Any]:
        if name not in self.methods:
            raise self._unknown("method", name, list(self.methods))
        if len(self.methods[name]) > 1:
            raise Mistake(f"Two packages have a method named {name!r}. Uninstall one of them.")
        return self.methods[name][0]

    def _unknown(self, kind: str, name: str, known: list[str]) -> Mistake:
        message = f"There is no {kind} named {name!r}. {suggest(name, sorted(known))}"
        return Mistake("\n".join([message, *self.faults]))


def _checked(plugin: object) -> type[Plugin]:
    if isinstance(plugin, Plugin):
        name = type(plugin).__name__
        raise TypeError(f"dwm_plugins must return the class {name}, not an instance")
    if not (inspect.isclass(plugin) and issubclass(plugin, KINDS)):
        raise TypeError(f"{plugin!r} is not a subclass of a kind of plugin in pipeline.api")
    if not isinstance(getattr(plugin, "name", None), str):
        raise TypeError(f"{plugin.__name__} has no `name`")
    if issubclass(plugin, Role) and plugin.defines("fit"):
        raise TypeError(f"the role {plugin.__name__} must learn in `habits`, not in `fit`")
    if not issubclass(plugin.settings_class(), Settings):
        raise TypeError(f"the settings of {plugin.__name__} must be a subclass of Settings")
    return plugin


@functools.cache
def installed() -> Registry:
    registry = Registry()
    for point in sorted(entry_points(group="dwm"), key=lambda point: point.name):
        registry.add(point)
    return registry


def plugin_named(kind: str, name: str, **settings: Any) -> Any:
    """Return an instance of an installed plugin, for a plugin that builds on another."""
    plugin = installed().entry(kind, name).plugin
    return plugin(plugin.settings_class()(**settings))
