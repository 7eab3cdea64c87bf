"""The checks for plugins of every kind."""

import functools
import json
import pickle
from collections.abc import Callable
from typing import Any

import polars as pl

from pipeline import api
from pipeline.api import Comparator, Pairs, Plugin, Role, Table, Work, cells_of
from pipeline.graph.calls import Call
from pipeline.graph.look_up import finder_of
from pipeline.graph.runner import evaluated, run_in_process
from pipeline.phases.learning.suggest import suggest
from pipeline.phases.matching.understand import understand
from pipeline.phases.saved.look_up import Finder
from pipeline.protocols.outcomes import Saved
from pipeline.protocols.plugin import default_method, meaning_of
from pipeline.testing.trials import (
    PHASES,
    THRESHOLD,
    assert_same,
    result_of,
    sample_rows,
    trial_graph,
)

Check = Callable[[Plugin], None]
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


def check_describes_itself(plugin: Plugin) -> None:
    assert getattr(plugin, "name", ""), "a plugin needs a `name`"
    assert type(plugin).__doc__, "a plugin needs a docstring, which `Plugins` shows"
    for name in plugin.settings_class().model_fields:
        assert meaning_of(plugin.settings_class(), name), f"the setting {name} needs a docstring"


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
    assert_same(result_of(plugin), result_of(pickle.loads(pickle.dumps(plugin))), "on a worker")


@_in_a_phase
def check_takes_empty_input(plugin: Plugin) -> None:
    for rows in ([], [["1", "", "", ""]], [["1", "", "", ""], ["2", "-", " ", ""]]):
        result_of(plugin, rows, parts=2)


@_in_a_phase
def check_result_is_well_formed(plugin: Plugin) -> None:
    result, records = result_of(plugin), len(sample_rows())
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
    assert_same(result_of(plugin), result_of(plugin, parts=5), "in five parts")


def check_batch_agrees_with_single(plugin: Plugin) -> None:
    """Run each alternative that the plugin defines. The two simplest must give the same."""
    methods = ALTERNATIVES.get(plugin.kind, [])
    defined = [method for method in methods if plugin.defines(method)]
    results = [result_of(_only_up_to(method, plugin)) for method in defined]
    if plugin.kind != "rule" and methods and defined[:2] == methods[:2]:
        assert_same(results[1], results[0], f"without `{methods[1]}`")


@_in_a_phase
def check_optional_methods(plugin: Plugin) -> None:
    """Call the methods that only a later round or a task such as Explain or Query would call."""
    with trial_graph(plugin) as graph:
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
        elif isinstance(plugin, api.Mender) and plugin.can_extend("prepare"):
            call = Call(_try_extending, graph.tokenized.plus(prepared=graph.tally), plugin)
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


def _try_extending(work: Work, mender: api.Mender) -> None:
    nobody = work.load([work.records.empty()], key="record")
    extended = work.save(mender.extend(work, nobody), key="key")
    before, after = (pl.concat(rows.tables()) for rows in (work.prepared, extended))
    assert_same(before, after, "after `extend` with no records")


def _try_role(work: Work, role: Role) -> None:
    """Read every column by the role, whether it would claim that column or not."""
    habits = understand(work, [role], dict.fromkeys(work.columns, role.name)).habits
    json.dumps([habits, list(role.synonyms())])
    for name, cells in cells_of(pl.concat(work.records.tables())).items():
        words = role.spell(cells, habits[name]).str.to_lowercase().str.extract_all(r"\w+")
        tokens = words.to_frame("text").with_row_index("cell").explode("text").drop_nulls()
        unknown = set(role.label(tokens, habits[name])["role"]) - {role.name, "other", *role.parts}
        assert not unknown, f"`label` gives the roles {unknown}, which `parts` does not list"
