"""The parameters of every task that users name."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from luigi import OptionalBoolParameter, OptionalParameter
from luigi.task import task_id_str

from pipeline.databases.passwords import masked
from pipeline.errors import explaining_storage
from pipeline.planning.config import parse_config
from pipeline.planning.plan import Plan, make_plan
from pipeline.reading.snapshots import Snapshots
from pipeline.settings import Layer
from pipeline.tasks.base import Task
from pipeline.tasks.defaults import NAMESPACE


class _Flag(OptionalParameter):
    def serialize(self, x: object) -> str:
        """Luigi logs a task and sends it to luigid before a password in it can be refused."""
        return masked(super().serialize(x))


def flag(description: str) -> OptionalParameter:
    # Plain text, checked with the other settings, since Luigi reports a bad value with a traceback.
    return _Flag(default=None, description=description, positional=False)


def _switch(description: str) -> OptionalBoolParameter:
    return OptionalBoolParameter(default=None, description=description, positional=False)


class Request(Task):
    suffix: ClassVar[str] = "washed"  # of the result folder's default name
    own_flags: ClassVar[set[str]] = set()  # those below to which a task gives a meaning of its own
    continues: ClassVar[bool] = False  # whether it can start from the records of a result

    data: OptionalParameter = flag(
        "a file, folder, glob or database, or several separated by commas"
    )
    table: OptionalParameter = flag("the table or view to read, where --data is a database")
    select: OptionalParameter = flag("a query that gives the records, in place of --table")
    out: OptionalParameter = flag("the result folder (default: NAME-washed)")
    write_to: OptionalParameter = flag("a database that also gets the links and golden records")
    prefix: OptionalParameter = flag("of the tables that --write-to makes (default: washed_)")
    config: OptionalParameter = flag("a YAML file of settings; flags win")
    settings: OptionalParameter = flag("settings as YAML, such as 'blocker: {beta: 20}'")
    parms: OptionalParameter = flag("a parameter file of the original Data Washing Machine")
    method: OptionalParameter = flag("a named choice of plugins: auto (the default) or classic")
    backend: OptionalParameter = flag("the engine: local (the default), spark or hadoop")
    tokenizer: OptionalParameter = flag("a tokenizer by name; the Plugins task lists them all")
    blocker: OptionalParameter = flag("a blocker by name")
    comparator: OptionalParameter = flag("a comparator by name")
    closure: OptionalParameter = flag("a closure by name")
    judge: OptionalParameter = flag("a judge by name")
    threshold: OptionalParameter = flag("the score needed to link, above 0 and at most 1")
    id_column: OptionalParameter = flag(
        "the column of ids, one for each file, or 'none' for row numbers (default: id, RecID, ...)"
    )
    source_column: OptionalParameter = flag("the column that says where each record came from")
    clean_sources: OptionalBoolParameter = _switch("no source holds an entity twice")
    ignore_columns: OptionalParameter = flag("columns that are no evidence, separated by commas")
    entity: OptionalParameter = flag(
        "what the records describe: person, household, organisation, place, product, work, event "
        "or other (default: found from the table)"
    )
    delimiter: OptionalParameter = flag(
        "the character between cells, or 'tab' (default: found from the file)"
    )
    header: OptionalParameter = flag("true or false: whether the first row holds column names")
    quotes: OptionalParameter = flag("true or false: whether quotes enclose cells")
    sheet: OptionalParameter = flag("the sheet to read, where a workbook has several")
    encoding: OptionalParameter = flag("of a text file, such as cp1251 (default: found from it)")
    verdicts: OptionalParameter = flag("a filled-in review.xlsx, whose answers bind from now on")
    previous: OptionalParameter = flag(
        "the result to take entity ids from (default: what --out holds)"
    )
    fresh: OptionalBoolParameter = _switch("start without earlier entity ids and verdicts")
    format: OptionalParameter = flag("of the result tables: csv (the default) or parquet")
    workbook: OptionalBoolParameter = _switch("also write the tables as results.xlsx")
    truth: OptionalParameter = flag("a file of id,entity, used only for metrics")
    pairs: OptionalBoolParameter = _switch("also write pairs.csv, with every scored pair")
    fail_if: OptionalParameter = flag(
        "limits on the columns of history.csv, such as 'gone>50,records<1000'; "
        "past one, nothing is published"
    )
    memory: OptionalParameter = flag("the local engine's budget (default: 4GB)")
    parts: OptionalParameter = flag("the number of parts (default: chosen from the input's size)")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # The same flags in another directory are another task, and a shared luigid must see that.
        identity = {**self.to_str_params(only_public=True), "~": str(Path.cwd())}
        self.task_id = task_id_str(self.task_family, identity)
        # While these are kept, no database is read again. Our own command keeps them to its end,
        # but in someone's pipeline a table may be loaded between `complete` and `run`.
        self.snapshots = None if NAMESPACE else Snapshots()

    @contextlib.contextmanager
    def keeping_snapshots(self) -> Iterator[None]:
        """Give every plan that is made in this block the same rows of a database."""
        if self.snapshots:
            yield
            return
        snapshots = self.snapshots = Snapshots()
        try:
            yield
        finally:
            self.snapshots = None
            snapshots.discard()

    def flags(self) -> dict[str, Any]:
        """Return the flags that were given, apart from the task's own parameters."""
        common = dict(Request.get_params()).keys() - self.own_flags
        return {k: v for k, v in self.param_kwargs.items() if v is not None and k in common}

    def defaults(self) -> Layer:
        """Return the task's default settings, which any of the user's overrule."""
        return {}

    def plan(self, *overrides: Layer) -> Plan:
        flags = self.flags()
        config, parms, inline = (flags.pop(name, None) for name in ("config", "parms", "settings"))
        layers = parse_config(inline or "", "--settings"), flags, *overrides
        with explaining_storage():
            return make_plan(
                *layers,
                defaults=self.defaults(),
                config=config,
                parms=parms,
                suffix=self.suffix,
                snapshots=self.snapshots,
                continues=self.continues,
            )
