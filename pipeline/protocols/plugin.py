"""What plugins of every kind have in common."""

import functools
from pathlib import Path
from typing import Annotated, Any, ClassVar, get_type_hints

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
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        defer_build=True,
    )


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
    @functools.cache
    def settings_class(cls) -> type[Settings]:
        declared: type[Settings] = get_type_hints(cls)["settings"]
        return declared

    @classmethod
    def defines(cls, method: str) -> bool:
        """Whether the plugin overrides one of the methods of its kind."""
        return getattr(cls, method) is not default_method(cls, method)


def default_method(plugin: type[Plugin], method: str) -> object:
    """Return the version of a method that the plugin's kind provides."""
    bases = (base for base in reversed(plugin.__mro__) if issubclass(base, Plugin))
    return next(vars(base)[method] for base in bases if method in vars(base))
