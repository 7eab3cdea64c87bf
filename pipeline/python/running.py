"""Makes a task from a function's arguments."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import xxhash
import yaml

from pipeline.errors import Mistake
from pipeline.planning.config import read_config
from pipeline.planning.secrets import by_reference
from pipeline.python.copies import room_for_copies
from pipeline.python.inputs import Data, Frame, as_stem
from pipeline.python.types import Types
from pipeline.reading.sources import existing_file
from pipeline.settings import run_settings
from pipeline.storage.location import Location
from pipeline.tasks.job import Job
from pipeline.workspace.folder import ResultFolder

J = TypeVar("J", bound=Job)
SINGLE_TABLES = {"verdicts", "truth"}  # the settings that may be given as a data frame


class Frames(NamedTuple):
    types: dict[Location, Types]  # of the frames in `data`, by their copies
    session: Any  # that of the first Spark DataFrame, or None


@contextlib.contextmanager
def task_for(
    kind: type[J], data: Data, settings: dict[str, Any], against: Data | None = None, **flags: Any
) -> Iterator[tuple[J, Frames]]:
    """Yield the task. The copies of its data frames last as long."""
    settings, inputs = dict(settings), {"data": data} if data.items else {}
    for name in ("config", "parms", "out"):
        if isinstance(settings.get(name), str | os.PathLike):
            flags[name] = os.fspath(settings.pop(name))
        elif settings.get(name) is None:
            settings.pop(name, None)
    for name in sorted(settings.keys() & {"add", "remove"}):
        if data.items and settings[name] is not None:
            raise Mistake("`add` and `remove` change the records in `out`. Pass no data.")
        inputs[name] = Data.of(settings.pop(name))
    if against:
        inputs["against"] = against
    for name in sorted(settings.keys() & SINGLE_TABLES):
        if not isinstance(settings[name], str | os.PathLike | None):
            inputs[name] = _single_table(name, settings.pop(name))
    settings = json.loads(json.dumps(settings, default=_plain))
    session = next((session for one in inputs.values() for session in one.sessions), None)

    with contextlib.ExitStack() as stack:
        if session:
            flags["out"], settings["backend"] = _out_and_backend(kind, data, settings, flags)
            folder = ResultFolder(Location.of(flags["out"]))
            copies = folder.frames
        else:
            copies = Location.of(stack.enter_context(tempfile.TemporaryDirectory(prefix="dwm-")))
        settings |= {name: one.setting(copies / name) for name, one in inputs.items()}
        for name in inputs.keys() & {*SINGLE_TABLES, "against"}:
            (settings[name],) = inputs[name].paths(copies / name).values()
        if against:
            flags["against"] = settings.pop("against")
        # YAML cannot read all that JSON writes, such as 1e-05 or a control character in a name.
        text = yaml.safe_dump(settings, sort_keys=False) if settings else None
        task = kind(settings=text, **flags)
        if session:
            stack.enter_context(room_for_copies(folder, task.task_id))
        stack.enter_context(in_session(session))
        types = {
            name: stack.enter_context(one.written(copies / name)) for name, one in inputs.items()
        }
        stack.callback(task.end)
        with task.keeping_snapshots():
            yield task, Frames(types.get("data", {}), session)


def _single_table(setting: str, frame: object) -> Data:
    """Name a frame after its content, since verdicts are told apart by the name of their file."""
    (item,) = Data.of([frame]).items.values()
    if not isinstance(item, Frame):
        raise Mistake(f"Give `{setting}` as a path, or as a pandas, Polars or Arrow table.")
    return Data({f"{setting} {xxhash.xxh32_hexdigest(item.parquet)}": item}, is_named=True)


def in_session(session: Any) -> contextlib.AbstractContextManager[None]:
    if session is None:
        return contextlib.nullcontext()
    from pipeline.engines.spark_session import using

    return using(session)


def _out_and_backend(
    kind: type[Job], data: Data, settings: dict[str, Any], flags: dict[str, Any]
) -> tuple[str, str]:
    """Settle these before Spark writes its frames, and refuse a wrong setting as early."""
    file = existing_file(flags["config"], "config file") if flags.get("config") else None
    configured = by_reference(read_config(file), file) if file else {}
    configured.pop("parms", None)
    given = run_settings([{"backend": "spark"}, configured, by_reference(settings, None)])
    if out := flags.get("out") or given.out:
        return out, given.backend
    if not (names := [name for name, item in data.items.items() if not isinstance(item, str)]):
        raise Mistake("`add` and `remove` change a result. Name its folder with `out`.")
    return f"{as_stem(min(names))}-{kind.suffix}", given.backend


def _plain(value: Any) -> object:
    """Return a path, or a NumPy or pandas value, as JSON can hold it."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
