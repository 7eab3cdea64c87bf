"""The parameters of every task that users name."""

from pathlib import Path
from typing import Any

from luigi import OptionalBoolParameter, OptionalParameter
from luigi.task import task_id_str

from pipeline.errors import explaining_storage
from pipeline.files.config import parse_config
from pipeline.plan import Plan, make_plan
from pipeline.settings import Layer
from pipeline.tasks.base import Task


def _flag(description: str) -> OptionalParameter:
    # Plain text, checked with the other settings, since Luigi reports a bad value with a traceback.
    return OptionalParameter(default=None, description=description, positional=False)


def _switch(description: str) -> OptionalBoolParameter:
    return OptionalBoolParameter(default=None, description=description, positional=False)


class Request(Task):
    data: OptionalParameter = _flag("a file, folder or glob, or several separated by commas")
    out: OptionalParameter = _flag("the result folder (default: NAME-washed)")
    config: OptionalParameter = _flag("a YAML file of settings; flags win")
    settings: OptionalParameter = _flag("settings as YAML, such as 'blocker: {beta: 20}'")
    parms: OptionalParameter = _flag("a parameter file of the original Data Washing Machine")
    method: OptionalParameter = _flag("a named choice of plugins: auto (the default) or classic")
    backend: OptionalParameter = _flag("the engine: local (the default), spark or hadoop")
    tokenizer: OptionalParameter = _flag("a tokenizer by name; the Plugins task lists them all")
    blocker: OptionalParameter = _flag("a blocker by name")
    comparator: OptionalParameter = _flag("a comparator by name")
    closure: OptionalParameter = _flag("a closure by name")
    judge: OptionalParameter = _flag("a judge by name")
    threshold: OptionalParameter = _flag("the score needed to link, above 0 and at most 1")
    id_column: OptionalParameter = _flag(
        "the column of ids, or 'none' for row numbers (default: id, RecID, ...)"
    )
    source_column: OptionalParameter = _flag("the column that says where each record came from")
    clean_sources: OptionalBoolParameter = _switch("no source holds an entity twice")
    ignore_columns: OptionalParameter = _flag("columns that are no evidence, separated by commas")
    delimiter: OptionalParameter = _flag(
        "the character between cells, or 'tab' (default: found from the file)"
    )
    header: OptionalParameter = _flag("true or false: whether the first row holds column names")
    quotes: OptionalParameter = _flag("true or false: whether quotes enclose cells")
    truth: OptionalParameter = _flag("a file of id,entity, used only for metrics")
    pairs: OptionalBoolParameter = _switch("also write pairs.csv, with every scored pair")
    memory: OptionalParameter = _flag("the local engine's budget (default: 4GB)")
    parts: OptionalParameter = _flag("the number of parts (default: chosen from the input's size)")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # The same words in another directory are another run, also to a shared luigid.
        identity = {**self.to_str_params(only_public=True), "~": str(Path.cwd())}
        self.task_id = task_id_str(self.task_family, identity)

    def plan(self, *overrides: Layer) -> Plan:
        flags = {name: value for name, value in self.param_kwargs.items() if value is not None}
        config, parms, inline = (flags.pop(name, None) for name in ("config", "parms", "settings"))
        with explaining_storage():
            return make_plan(
                parse_config(inline or "", "--settings"),
                flags,
                *overrides,
                config=config,
                parms=parms,
            )
