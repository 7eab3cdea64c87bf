"""The checks that any plugin must pass.

    check_plugin(MyBlocker)

or, for one test each:

    @pytest.mark.parametrize("check", CHECKS)
    def test_conforms(check):
        check(MyBlocker())
"""

import json
import pickle
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from pipeline.api import (
    Blocker,
    Closure,
    Comparator,
    Corrector,
    Encoder,
    Judge,
    Mender,
    Plugin,
    Role,
    Rows,
    Rule,
    Table,
    Token,
    Tokenizer,
    Tuner,
    cells_of,
)
from pipeline.engines.local import LocalEngine
from pipeline.files.sources import find_sources
from pipeline.flow.stored import forget_shards
from pipeline.flow.work import Outcome, Work
from pipeline.phases import (
    block,
    clean,
    clusters,
    compare,
    encode,
    entities,
    golden,
    links,
    read,
    tokens,
    understand,
)
from pipeline.registry import installed
from pipeline.settings import RunSettings
from pipeline.storage.place import Place

THRESHOLD = 0.4
# The method for one record, pair or cluster, and the method for a batch that must agree with it.
TWINS = {
    "tokenizer": ("tokens", "tokenize"),
    "blocker": ("keys", "blocks"),
    "comparator": ("score", "scores"),
    "closure": ("split", "refine"),
    "judge": ("accepts", "accepted"),
}


def check_plugin(plugin: type[Plugin], **settings: Any) -> None:
    """Run every check. The first that fails raises AssertionError, or the plugin's own error."""
    for check in CHECKS:
        check(plugin(plugin.settings_class()(**settings)))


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


def check_survives_the_trip_to_a_worker(plugin: Plugin) -> None:
    _assert_same(_result(plugin), _result(pickle.loads(pickle.dumps(plugin))), "on a worker")


def check_takes_empty_input(plugin: Plugin) -> None:
    for rows in ([], [["1", "", "", ""]], [["1", "", "", ""], ["2", "-", " ", ""]]):
        _result(plugin, rows, parts=2)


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


def check_ignores_the_number_of_parts(plugin: Plugin) -> None:
    _assert_same(_result(plugin), _result(plugin, parts=5), "in five parts")


def check_batch_agrees_with_single(plugin: Plugin) -> None:
    """A plugin that has both a simple method and a faster one gets the same from each."""
    if plugin.kind in TWINS and all(map(plugin.defines, TWINS[plugin.kind])):
        batch = TWINS[plugin.kind][1]
        protocol = next(kind for kind in reversed(type(plugin).__mro__) if batch in vars(kind))
        simple = type("Simple", (type(plugin),), {batch: getattr(protocol, batch)})
        _assert_same(_result(plugin), _result(simple(plugin.settings)), f"without `{batch}`")


CHECKS: list[Callable[[Plugin], None]] = [
    check_describes_itself,
    check_settings_survive_a_file,
    check_survives_the_trip_to_a_worker,
    check_takes_empty_input,
    check_result_is_well_formed,
    check_ignores_the_number_of_parts,
    check_batch_agrees_with_single,
]


class _Words(Tokenizer):
    def tokens(self, text: str) -> list[str]:
        return text.upper().split()


class _AnyWord(Blocker):
    def keys(self, tokens: list[Token]) -> list[Token]:
        return tokens


class _Jaccard(Comparator):
    def score(self, left: list[Token], right: list[Token]) -> float:
        return len({*left} & {*right}) / len({*left, *right})


class _Content(Judge):
    def accepts(self, records: list[list[Token]]) -> bool:
        return True


class _Idle(Mender):
    def mend(self, work: Work) -> Rows:
        none = Table(schema={"record": pl.UInt32, "column": str, "value": str, "reason": str})
        return work.load([none])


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


def _result(plugin: Plugin, rows: list[list[str]] | None = None, parts: int = 1) -> Table:
    """What the plugin's phase gives, with plain stand-ins for the plugins before it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sample.csv")
        schema = dict.fromkeys(["id", "name", "street", "phone"], pl.String)
        plugin.sample(Table(_sample() if rows is None else rows, schema, orient="row")).write_csv(
            path
        )
        inputs: dict[str, Outcome] = {}
        work = Work(LocalEngine(2**30), Place.of(folder), inputs, fixed_parts=parts)
        inputs["records"] = read.read(work, find_sources([str(path)]), RunSettings())
        outcome = _run_up_to(plugin, work, inputs)
        forget_shards()
        if outcome.rows is None:
            return Table({"settings": json.dumps(outcome.facts)})
        return pl.concat(outcome.rows.tables()).drop("moved", strict=False)


def _run_up_to(plugin: Plugin, work: Work, inputs: dict[str, Outcome]) -> Outcome:
    def fitted() -> Any:
        model = json.loads(json.dumps(plugin.fit(work))) if plugin.defines("fit") else None
        return type(plugin)(plugin.settings, model)

    if isinstance(plugin, Role):
        return _read_by_role(work, plugin)
    inputs["roles"] = understand.understand(work, installed().roles())
    if isinstance(plugin, Encoder):
        return encode.encode(work, fitted(), work.columns)
    if isinstance(plugin, Tokenizer):
        return tokens.tokenize(work, fitted())
    inputs["tokens"] = tokens.tokenize(work, _Words())
    inputs["tokens"] = tokens.count(work)
    if isinstance(plugin, Blocker):
        return block.block(work, fitted())
    inputs["candidates"] = block.block(work, _AnyWord())
    if isinstance(plugin, Corrector):
        return tokens.correct(work, fitted())
    if isinstance(plugin, Comparator):
        if plugin.defines("prepare"):
            inputs["prepared"] = compare.prepare(work, plugin)
        return compare.compare(work, fitted())
    inputs["scores"] = compare.compare(work, _Jaccard())
    if isinstance(plugin, Closure):
        return clusters.close(work, fitted(), THRESHOLD)
    inputs["closed"] = clusters.close(work, Closure(), THRESHOLD)
    if isinstance(plugin, Tuner):
        inputs["clusters"] = inputs["closed"]
        return Outcome(None, fitted().tune(work))
    if isinstance(plugin, Judge):
        return clusters.judge(work, fitted())
    inputs["clusters"] = clusters.judge(work, _Content())
    inputs["entities"] = entities.first_entities(work)
    inputs["links"] = links.links(work)
    inputs["members"] = clean.gather(work)
    if isinstance(plugin, Mender):
        return clean.mend(work, fitted())
    assert isinstance(plugin, Rule), "a plugin subclasses one of the kinds in pipeline.api"
    inputs["corrections"] = clean.mend(work, _Idle())
    return golden.golden(work, plugin, {})


def _read_by_role(work: Work, role: Role) -> Outcome:
    """The labelled words of each column, after the role has claimed or been given it."""
    understand.understand(work, [role])
    given = dict.fromkeys(work.columns, role.name)
    habits = understand.understand(work, [role], given).facts["habits"]
    json.dumps(habits)

    def labelled(records: Table) -> Table:
        found = []
        for name, cells in cells_of(records).items():
            words = role.spell(cells, habits[name]).str.to_lowercase().str.extract_all(r"\w+")
            tokens = Table({"cell": records["record"], "text": words}).explode("text").drop_nulls()
            tokens = role.label(tokens, habits[name])
            unknown = set(tokens["role"]) - {role.name, "other", *role.parts}
            assert not unknown, f"`label` gives the roles {unknown}, which `parts` does not list"
            found.append(tokens.select("text", "role", record="cell", column=pl.lit(name)))
        return pl.concat(found)

    return Outcome(work.save(work.records.map(labelled), key="record"))


def _assert_same(expected: Table, found: Table, how: str) -> None:
    assert expected.equals(found), f"the result is different {how}:\n{expected}\n{found}"
