"""Makes a task from a function's arguments."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any, TypeVar

import yaml

from pipeline.errors import Mistake
from pipeline.python.inputs import Data, Frame
from pipeline.tasks.job import Job

J = TypeVar("J", bound=Job)


@contextlib.contextmanager
def task_for(
    kind: type[J], data: Data, settings: dict[str, Any], **flags: Any
) -> Iterator[tuple[J, dict[str, Frame]]]:
    """Yield the task, and the frames by the paths of their files, which last as long."""
    settings = dict(settings)
    for name in ("config", "parms", "out"):
        if isinstance(settings.get(name), str | os.PathLike):
            flags[name] = os.fspath(settings.pop(name))
        elif settings.get(name) is None:
            settings.pop(name, None)
    with contextlib.ExitStack() as stack:
        paths, frames = stack.enter_context(data.as_files())
        if paths:
            settings["data"] = paths
        for name in settings.keys() & {"add", "remove"}:
            if paths and settings[name] is not None:
                raise Mistake("`add` and `remove` change the records in `out`. Pass no data.")
            settings[name], _ = stack.enter_context(Data.of(settings[name]).as_files())
        plain = json.loads(json.dumps(settings, default=_plain))
        # YAML cannot read all that JSON writes, such as 1e-05 or a control character in a name.
        text = yaml.safe_dump(plain, sort_keys=False) if plain else None
        task = kind(settings=text, **flags)
        try:
            with task.keeping_snapshots():
                yield task, frames
        finally:
            task.end()


def _plain(value: Any) -> object:
    """Return a path, or a NumPy or pandas value, as JSON can hold it."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
