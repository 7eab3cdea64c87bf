"""What plugins of every kind have in common."""

import ast
import contextlib
import functools
import inspect
import textwrap
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, ClassVar, cast, get_type_hints

from pydantic import AfterValidator, BaseModel, ConfigDict, JsonValue

from pipeline.flow.rows import Table
from pipeline.protocols.work import Work

TOLERANCE = 1e-9
"""A value this far under a threshold still meets it, so rounding never decides."""


def _existing(path: Path) -> Path:
    path = path.expanduser().resolve()
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


InputFile = Annotated[Path, AfterValidator(_existing)]
"""A setting that names a file. Its content is part of the checkpoint's name."""


class Settings(BaseModel):
    """A plugin's settings: typed fields, each with a default and a docstring."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        validate_default=True,
        allow_inf_nan=False,
        defer_build=True,
    )


def meaning_of(settings: type[BaseModel], name: str) -> str:
    """Return a setting's docstring. Pydantic would read them all, at a tenth of every start."""
    owner = next(base for base in settings.__mro__ if name in inspect.get_annotations(base))
    with contextlib.suppress(OSError, TypeError):  # A class may have no source.
        definition: Any = ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0]
        for statements in pairwise(definition.body):
            match statements:
                case ast.AnnAssign(ast.Name(field)), ast.Expr(ast.Constant(str(text))):
                    if field == name:
                        return inspect.cleandoc(text)
    return settings.model_fields[name].description or ""


class Plugin:
    kind: ClassVar[str]
    name: ClassVar[str]

    version: ClassVar[str] = ""
    """Raise it when behaviour changes for a reason outside the plugin's own package."""

    adapts: ClassVar[bool] = False
    """For a blocker or comparator: run in every round, with the last round's results in view."""

    settings: Settings
    """Annotate this with a subclass of `Settings` to declare settings."""

    def __init__(self, settings: Settings | None = None, model: Any = None) -> None:
        self.settings = settings or self.settings_class()()
        self.model = model

    def fit(self, work: Work) -> JsonValue:
        """Learn something small from the data. It is checkpointed, and becomes `self.model`."""
        raise NotImplementedError

    @classmethod
    def sample(cls, table: Table) -> Table:
        """Turn the conformance kit's table into one that this plugin can take, if it must."""
        return table

    @classmethod
    def settings_class(cls) -> type[Settings]:
        return _declared_settings(cast(type, cls))

    @classmethod
    def defines(cls, method: str) -> bool:
        """Whether the plugin overrides one of the methods of its kind."""
        return getattr(cls, method) is not default_method(cls, method)

    @classmethod
    def can_extend(cls, method: str) -> bool:
        """Whether its `extend` was written for its `index` or `prepare`, and not for a parent's."""
        nearest = next(base for base in cls.__mro__ if vars(base).keys() & {method, "extend"})
        return cls.defines("extend") and "extend" in vars(nearest)


@functools.cache
def _declared_settings(plugin: type) -> type[Settings]:
    annotated = (base for base in plugin.__mro__ if "settings" in inspect.get_annotations(base))
    declared: type[Settings] = get_type_hints(next(annotated))["settings"]
    return declared


def default_method(plugin: type[Plugin], method: str) -> object:
    """Return the version of a method that the plugin's kind provides."""
    bases = (base for base in reversed(plugin.__mro__) if issubclass(base, Plugin))
    return next(vars(base)[method] for base in bases if method in vars(base))
