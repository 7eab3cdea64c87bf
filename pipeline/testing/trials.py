"""Runs one plugin's phase on a small invented table, with plain stand-ins for the others."""

import atexit
import functools
import random
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from pipeline import api
from pipeline.api import Plugin, Role, Rows, Table, Token, Work
from pipeline.clustering.decisions import Decision
from pipeline.flow.cache import forget_shards
from pipeline.graph.calls import Phase, lineage
from pipeline.graph.declarations import Graph
from pipeline.graph.runner import run_in_process
from pipeline.planning.plan import make_plan
from pipeline.protocols.outcomes import Outcome, Saved

THRESHOLD, SAMPLE = 0.4, "sample.csv"
# The phase that uses each kind of plugin.
PHASES: dict[str, Callable[[Graph], Phase[Outcome]]] = {
    "role": lambda graph: graph.understand,
    "constraint": lambda graph: graph.constrain,
    "tokenizer": lambda graph: graph.tokenize,
    "corrector": lambda graph: graph.correct,
    "blocker": lambda graph: graph.block,
    "comparator": lambda graph: graph.compare,
    "closure": lambda graph: graph.close,
    "judge": lambda graph: graph.judge,
    "tuner": lambda graph: graph.tune,
    "learner": lambda graph: graph.teach,
    "mender": lambda graph: graph.mend,
    "rule": lambda graph: graph.golden,
    "encoder": lambda graph: graph.filter,
}


class _Words(api.Tokenizer):
    name = "stand-in"

    def tokens(self, text: str) -> list[str]:
        return text.upper().split()


class _AnyWord(api.Blocker):
    name = "stand-in"

    def keys(self, tokens: list[Token]) -> list[Token]:
        return tokens


class _Jaccard(api.Comparator):
    name = "stand-in"

    def score(self, left: list[Token], right: list[Token]) -> float:
        return len({*left} & {*right}) / len({*left, *right})


class _Components(api.Closure):
    name = "stand-in"


class _Content(api.Judge):
    name = "stand-in"

    def accepts(self, records: list[list[Token]]) -> bool:
        return True


class _Idle(api.Mender):
    name = "stand-in"

    def mend(self, work: Work) -> Rows:
        none = Table(schema={"record": pl.UInt32, "column": str, "value": str, "reason": str})
        return work.load([none])


@dataclass(frozen=True, eq=False)
class _Answered(Graph):
    """A graph with some verdicts, so that a learner has something to learn from."""

    answers: int = 0

    @functools.cached_property
    def decisions(self) -> list[Decision]:
        return [(left, left + 1, left % 3 == 0) for left in range(0, self.answers - 1, 2)]


def sample_rows() -> list[list[str]]:
    """Invented people, with typos, gaps, repeats and several scripts."""
    chance = random.Random(1)
    given = ["Anna", "Anna Maria", "Boris", "Zoë", "J.", "Мария", "伟", "Lee Lee", "Christopher"]
    family = ["O'Neil", "Smith", "Smith-Jones", "Müller", "Иванова", "王", "van der Berg"]
    rows = []
    for person in range(25):
        name = f"{chance.choice(given)} {chance.choice(family)}"
        street = f"{chance.randrange(300)} {chance.choice(['Orchard', 'Harbour', 'Mill'])} Road"
        for _ in range(chance.choice([1, 2, 2, 4])):
            cells = [name, street, f"555-01{person:02}"]
            column = chance.randrange(3)
            cut = chance.randrange(len(cells[column]))
            cells[column] = chance.choice(["", cells[column][:cut] + cells[column][cut + 1 :]])
            rows.append(cells)
    return [[f"r{number}", *cells] for number, cells in enumerate([*rows, rows[0], ["", "", ""]])]


@contextmanager
def trial_graph(
    plugin: Plugin, rows: list[list[str]] | None = None, parts: int = 1
) -> Iterator[Graph]:
    """Give the graph of a run on a small table, with plain stand-ins for the other plugins."""
    schema = dict.fromkeys(["id", "name", "street", "phone"], pl.String)
    table = plugin.sample(Table(sample_rows() if rows is None else rows, schema, orient="row"))
    columns = [name for name in table.columns if name != "id"]
    folder = _folder_for(table.write_csv(), parts)
    given = {"data": str(folder / SAMPLE), "out": str(folder), "threshold": THRESHOLD}
    plan = make_plan({**given, "parts": parts})
    plan = plan.using(_Words(), _AnyWord(), _Jaccard(), _Components(), _Content(), _Idle())
    plain = Graph(plan.model_copy(update={"encoded_columns": columns}))
    try:
        if isinstance(plugin, Role):
            yield Graph(plain.plan, roles=[plugin])
        else:
            yield _Answered(plain.plan.using(plugin), teacher=plain, answers=min(table.height, 9))
    finally:
        forget_shards()
        shared = {phase.checkpoint.folder for phase in lineage([plain.judge])}
        plan.folder.tidy(shared.__contains__)


@functools.cache
def _folder_for(content: str, parts: int) -> Path:
    """Return a folder with this table, where the stand-ins' checkpoints serve all later trials."""
    folder = Path(tempfile.mkdtemp(prefix="dwm-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / SAMPLE).write_bytes(content.encode())
    return folder


def result_of(plugin: Plugin, rows: list[list[str]] | None = None, parts: int = 1) -> Table:
    """Run the plugin's phase, and return what it gives."""
    with trial_graph(plugin, rows, parts) as graph:
        outcome = run_in_process(PHASES[plugin.kind](graph))
        if isinstance(outcome, Saved):
            return pl.concat(outcome.rows.tables()).drop("moved", strict=False)
        return Table({"outcome": repr(outcome)})


def assert_same(expected: Table, found: Table, how: str) -> None:
    assert expected.equals(found), f"the result is different {how}:\n{expected}\n{found}"
