"""The checks that any plugin must pass.

    check_plugin(MyBlocker)

or, for one test each:

    @pytest.mark.parametrize("check", CHECKS)
    def test_conforms(check):
        check(MyBlocker())
"""

import functools
import json
import pickle
import random
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from pipeline import api
from pipeline.api import Comparator, Pairs, Plugin, Role, Rows, Table, Token, Work, cells_of
from pipeline.clustering.decisions import Decision
from pipeline.databases.addresses import Address
from pipeline.databases.transactions import transaction
from pipeline.errors import Mistake, WashError
from pipeline.flow.cache import forget_shards
from pipeline.graph.calls import Call, Phase
from pipeline.graph.declarations import Graph
from pipeline.graph.look_up import finder_of
from pipeline.graph.runner import evaluated, run_in_process
from pipeline.phases.learning.suggest import suggest
from pipeline.phases.matching.understand import understand
from pipeline.phases.saved.look_up import Finder
from pipeline.planning.plan import make_plan
from pipeline.protocols.outcomes import Outcome, Saved
from pipeline.protocols.plugin import default_method
from pipeline.reading.tables import as_text, read_with
from pipeline.storage.location import Location

Check = Callable[[Plugin], None]
THRESHOLD = 0.4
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
# The methods of which a phase calls only the last that a plugin defines.
ALTERNATIVES = {
    "tokenizer": ["tokens", "tokenize"],
    "blocker": ["keys", "blocks", "keyed", "candidates"],
    "comparator": ["score", "scores", "compare"],
    "closure": ["split", "refine"],
    "judge": ["accepts", "accepted", "doubts"],
    "rule": ["preferences", "pick", "merge"],
}


def check_plugin(plugin: type[Plugin], **settings: Any) -> None:
    """Run every check. The first that fails raises AssertionError, or the plugin's own error."""
    for check in CHECKS:
        check(plugin(plugin.settings_class()(**settings)))


def check_reader(plugin: type[api.Reader], path: str | Path) -> None:
    """Try a reader on a file of its format that has some rows."""
    reader, file = plugin(), Location.of(path)
    assert reader.claims(file), "the reader does not claim the file"

    def read() -> Table:
        table = read_with(reader, file, api.Dialect(), lambda note: None)
        batches = list(table.batches)
        expected = {str(position): pl.String for position in range(len(table.names))}
        assert all(one.schema == expected for one in batches), "batches need numbered text columns"
        assert sum(map(len, batches)), "no row was read"
        return pl.concat(batches)

    assert not any(column.has_nulls() for column in read()), "a blank cell must not be null"
    _assert_same(read(), read(), "when the file is read again")


def check_writer(plugin: type[api.Writer]) -> None:
    """Try a writer on text that is hard to write, and on a table with no rows."""
    writer, header = plugin(), ["id", 'a "name", *']
    cells = Table({"0": ["007", "", "=1+1"], "1": ['Zoë, "Jo"\nLee', " ", "NA"]})
    with tempfile.TemporaryDirectory(prefix="dwm-") as folder:
        file = Location.of(folder) / f"table.{writer.name}"
        for batches in ([cells.clear(), cells, cells[:1]], [cells.clear()]):
            with file.writing() as stream:
                writer.write(stream, header, iter(batches))
            splits = [list(split()) for split in writer.splits(file)]
            assert all(found[0].is_empty() for found in splits), "an empty batch must come first"
            table = pl.concat(batch for found in splits for batch in found)
            assert table.columns == header, "the header is not read back"
            assert table.rows() == pl.concat(batches).rows(), "the cells are not read back"


def check_database(plugin: type[api.Database], address: str) -> None:
    """Try a database's plugin on a real one, in which it makes and drops one table."""
    database, name = plugin(), f'dwm "check" {secrets.token_hex(4)}'
    where = Address(Location(address), database)
    rows = pa.table({'a "b"': ["Zoë's", None, "007"], "select": [1, 2, 3], "c": [0.5, None, 2.0]})

    def comments() -> list[str | None]:
        with transaction(where) as cursor:
            return [table.comment for table in database.tables(cursor) if table.name == name]

    with transaction(where, writes=True) as cursor:
        database.write(cursor, name, rows.slice(1).to_reader(), "first", replaces=False)
    try:
        with suppress(Mistake), transaction(where, writes=True) as cursor:
            database.write(cursor, name, rows.to_reader(), "undone", replaces=True)
            raise Mistake
        assert comments() == ["first"], "a write must be undone with its transaction"
        with transaction(where, writes=True) as cursor:
            database.write(cursor, name, rows.to_reader(), "second", replaces=True)
        assert comments() == ["second"], "`tables` must give the comment that `write` was given"
        with transaction(where) as cursor:
            found = database.read(cursor, f"SELECT * FROM {database.quoted(name)}").read_all()
        _assert_same(_as_cells(rows), _as_cells(found), "when it is read back")
        with suppress(WashError), transaction(where) as cursor:
            database.drop(cursor, name)
            raise AssertionError("a transaction that reads must be unable to write")
    finally:
        with transaction(where, writes=True) as cursor:
            database.drop(cursor, name)


def check_describes_itself(plugin: Plugin) -> None:
    assert getattr(plugin, "name", ""), "a plugin needs a `name`"
    assert type(plugin).__doc__, "a plugin needs a docstring, which `Plugins` shows"
    for name, field in plugin.settings_class().model_fields.items():
        assert field.description, f"the setting {name} needs a docstring"


def check_settings_survive_a_file(plugin: Plugin) -> None:
    written = json.loads(plugin.settings.model_dump_json())
    assert plugin.settings_class()(**written) == plugin.settings, (
        "settings.yaml would not repeat the run"
    )


def _in_a_phase(check: Check) -> Check:
    """Mark a check that needs the plugin's phase. A reader, writer or database has none."""

    @functools.wraps(check)
    def where_it_applies(plugin: Plugin) -> None:
        if plugin.kind in PHASES:
            check(plugin)

    return where_it_applies


@_in_a_phase
def check_survives_the_trip_to_a_worker(plugin: Plugin) -> None:
    _assert_same(_result(plugin), _result(pickle.loads(pickle.dumps(plugin))), "on a worker")


@_in_a_phase
def check_takes_empty_input(plugin: Plugin) -> None:
    for rows in ([], [["1", "", "", ""]], [["1", "", "", ""], ["2", "-", " ", ""]]):
        _result(plugin, rows, parts=2)


@_in_a_phase
def check_result_is_well_formed(plugin: Plugin) -> None:
    result, records = _result(plugin), len(_sample())
    numbers = {"record"} if "members" in result.columns else {"record", "left", "right", "cluster"}
    for column in numbers & set(result.columns):
        assert (result[column] < records).all(), f"`{column}` names a record that does not exist"
        assert not result[column].has_nulls(), f"`{column}` has nulls"
    if "text" in result.columns:
        assert result.schema["record"] == pl.UInt32, "`record` must keep its type"
        assert "column" in result.columns, "each token needs its `column`"
        assert (result["text"].fill_null("") != "").all(), "a token is empty"
    elif "left" in result.columns:
        assert not result["left", "right"].is_duplicated().any(), "a pair is listed twice"
    elif {"record", "cluster"} <= set(result.columns):
        assert not result["record"].is_duplicated().any(), "a record is in two clusters"


@_in_a_phase
def check_ignores_the_number_of_parts(plugin: Plugin) -> None:
    _assert_same(_result(plugin), _result(plugin, parts=5), "in five parts")


def check_batch_agrees_with_single(plugin: Plugin) -> None:
    """Run each alternative that the plugin defines. The two simplest must give the same."""
    methods = ALTERNATIVES.get(plugin.kind, [])
    defined = [method for method in methods if plugin.defines(method)]
    results = [_result(_only_up_to(method, plugin)) for method in defined]
    if plugin.kind != "rule" and methods and defined[:2] == methods[:2]:
        _assert_same(results[1], results[0], f"without `{methods[1]}`")


@_in_a_phase
def check_optional_methods(plugin: Plugin) -> None:
    """Call the methods that only a later round or a task such as Explain or Query would call."""
    with _graph(plugin) as graph:
        run_in_process(PHASES[plugin.kind](graph))
        if plugin.adapts:
            run_in_process(PHASES[plugin.kind](graph.next_round))
        if isinstance(plugin, api.Blocker) and plugin.defines("join"):
            run_in_process(graph.search)
        if isinstance(plugin, api.Blocker | Comparator) and plugin.can_look_up():
            looking = finder_of(graph)
            for phase in looking.needs():
                run_in_process(phase)
            with evaluated(
                Call(_try_look_up, graph.to_look_up, looking, graph.blocker), graph.plan
            ):
                pass
        if isinstance(plugin, api.Constraint):
            call: Call[object] = Call(suggest, graph.finished, [plugin], graph.decisions, {})
            run_in_process(graph.final_clusters)
        elif isinstance(plugin, Comparator):
            call = Call(_try_comparator, graph.to_compare, graph.comparator, graph.compare)
        elif isinstance(plugin, Role):
            call = Call(_try_role, graph.records, plugin)
        else:
            return
        with evaluated(call, graph.plan):
            pass


CHECKS: list[Check] = [
    check_describes_itself,
    check_settings_survive_a_file,
    check_survives_the_trip_to_a_worker,
    check_takes_empty_input,
    check_result_is_well_formed,
    check_ignores_the_number_of_parts,
    check_batch_agrees_with_single,
    check_optional_methods,
]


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


def _sample() -> list[list[str]]:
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
def _graph(plugin: Plugin, rows: list[list[str]] | None = None, parts: int = 1) -> Iterator[Graph]:
    """Give the graph of a run on a small table, with plain stand-ins for the other plugins."""
    schema = dict.fromkeys(["id", "name", "street", "phone"], pl.String)
    table = plugin.sample(Table(_sample() if rows is None else rows, schema, orient="row"))
    columns = [name for name in table.columns if name != "id"]
    with tempfile.TemporaryDirectory() as folder:
        table.write_csv(path := Path(folder, "sample.csv"))
        plan = make_plan({"data": str(path), "out": folder, "threshold": THRESHOLD, "parts": parts})
        plan = plan.using(_Words(), _AnyWord(), _Jaccard(), _Components(), _Content(), _Idle())
        plan = plan.model_copy(update={"encoded_columns": columns})
        try:
            if isinstance(plugin, Role):
                yield Graph(plan, roles=[plugin])
            else:
                yield _Answered(
                    plan.using(plugin), teacher=Graph(plan), answers=min(table.height, 9)
                )
        finally:
            forget_shards()


def _result(plugin: Plugin, rows: list[list[str]] | None = None, parts: int = 1) -> Table:
    """Run the plugin's phase, and return what it gives."""
    with _graph(plugin, rows, parts) as graph:
        outcome = run_in_process(PHASES[plugin.kind](graph))
        if isinstance(outcome, Saved):
            return pl.concat(outcome.rows.tables()).drop("moved", strict=False)
        return Table({"outcome": repr(outcome)})


def _only_up_to(method: str, plugin: Plugin) -> Plugin:
    """Return a copy of the plugin that lacks the alternatives that would be used in its place."""
    methods = ALTERNATIVES[plugin.kind]
    defaults = {
        name: default_method(type(plugin), name) for name in methods[methods.index(method) + 1 :]
    }
    simpler: type[Plugin] = type("Simpler", (type(plugin),), defaults)
    return simpler(plugin.settings)


def _try_comparator(work: Work, comparator: Comparator, compared: Saved) -> None:
    candidates, scored = (pl.concat(rows.tables()) for rows in (work.candidates, compared.rows))

    def around(records: pl.Series) -> Table:
        ends = pl.col("left", "right")
        return candidates.filter(pl.any_horizontal(ends.is_in(records.implode())))

    pairs = candidates.head(20)
    expected = pairs.join(scored, ["left", "right"], how="left", maintain_order="left")["score"]
    found = pl.Series(comparator.on_demand(work, around)(pairs), nan_to_null=True)
    if comparator.defines("on_demand"):
        assert found.round(6).equals(expected.round(6)), "`on_demand` differs from `compare`"
    assert len(comparator.doubtful(THRESHOLD)) == 2, "`doubtful` must give two scores"
    if pairs.height:
        comparator.align(Pairs(pairs["left", "right"].head(1), work.records, work.tokens))
    if differences := comparator.differences(work):
        reasons = differences(pairs)["reason", "decisive", "borne_out"]
        assert reasons.height == pairs.height, "`differences` must give a row for each pair"


def _try_look_up(work: Work, finder: Finder, blocker: api.Blocker) -> None:
    cells = cells_of(pl.concat(work.records.tables()).head(10))
    together = finder.for_cells(cells)
    alone = finder.for_cells({name: column[4:5] for name, column in cells.items()})
    assert together.filter(right=4).drop("right").equals(alone.drop("right")), (
        "`look_up` gives a record other candidates or scores when it is alone"
    )
    blocker.extend(work, work.save(work.tokens.map(Table.clear), key="record"), work.size)


def _try_role(work: Work, role: Role) -> None:
    """Read every column by the role, whether it would claim that column or not."""
    habits = understand(work, [role], dict.fromkeys(work.columns, role.name)).habits
    json.dumps([habits, list(role.synonyms())])
    for name, cells in cells_of(pl.concat(work.records.tables())).items():
        words = role.spell(cells, habits[name]).str.to_lowercase().str.extract_all(r"\w+")
        tokens = words.to_frame("text").with_row_index("cell").explode("text").drop_nulls()
        unknown = set(role.label(tokens, habits[name])["role"]) - {role.name, "other", *role.parts}
        assert not unknown, f"`label` gives the roles {unknown}, which `parts` does not list"


def _as_cells(rows: pa.Table) -> Table:
    return Table([as_text(column, column.name) for column in Table(rows)]).sort(pl.all())


def _assert_same(expected: Table, found: Table, how: str) -> None:
    assert expected.equals(found), f"the result is different {how}:\n{expected}\n{found}"
