"""The parts of a run whose course depends on earlier outcomes: the rounds, and tuning.

Each generator yields the phases that must run before it can go on, and returns a graph.
"""

from collections.abc import Callable, Generator
from dataclasses import replace
from typing import TypeVar

from pipeline.api import Tuner
from pipeline.graph.calls import Phase
from pipeline.graph.declarations import Graph
from pipeline.graph.taught import TaughtGraph
from pipeline.planning.plan import Plan
from pipeline.protocols.outcomes import Outcome

G = TypeVar("G", bound=Graph)
Steps = Generator[list[Phase[Outcome]], object, G]
Replan = Callable[..., Plan]  # makes the user's plan again, with further layers of settings


def rounds(graph: G) -> Steps[G]:
    """Match round after round until the judge is done. Returns the graph of the last round."""
    while True:
        yield [graph.judge]
        if graph.judge.outcome().next_threshold is None:
            return graph
        graph = graph.next_round


def tuned(graph: G, replan: Replan) -> Steps[G]:
    """Run the method's tuner, if it has one. Returns a graph with the settings that it found."""
    tuner = graph.plan.tuner.plugin_class if graph.plan.tuner else None
    if tuner is None or not issubclass(tuner, Tuner):
        return graph
    teacher = yield from rounds(replace(graph, plan=replan({"method": tuner.teacher})))
    untuned = replace(graph, teacher=teacher)
    yield [untuned.tune]
    plan = replan({"correctors": []}, untuned.tune.outcome().settings)
    return replace(graph, plan=plan, untuned=untuned)


def matched(graph: Graph, replan: Replan) -> Steps[Graph]:
    """Do all of the matching. Returns the graph of the last round."""
    if graph.rules:
        yield [graph.rules]  # first, so that a rule on an unknown column fails early
    graph = yield from tuned(graph, replan)
    if graph.has_verdicts:
        yield [graph.verdicts]  # before any pair is scored, so that a bad workbook fails early
    graph = yield from rounds(graph)
    return (yield from taught(graph))


def taught(graph: Graph) -> Steps[Graph]:
    """Cluster again on the scores that the verdicts have changed, if there are any."""
    if not graph.can_learn:
        return graph
    return (yield from rounds(TaughtGraph.after(graph)))
