"""The Match task."""

from typing import Any

from luigi import OptionalParameter

from pipeline import terminal
from pipeline.errors import Mistake
from pipeline.fingerprints import fingerprint
from pipeline.graph.control import Steps
from pipeline.graph.look_up import MatchGraph, check_can_look_up
from pipeline.planning.plan import Plan, make_plan
from pipeline.results.draft import draft_of_one_table
from pipeline.results.writing import Content
from pipeline.settings import Layer
from pipeline.storage.location import Location
from pipeline.tasks.defaults import NAMESPACE
from pipeline.tasks.job import TableJob
from pipeline.tasks.request import flag
from pipeline.workspace.folder import ResultFolder, Summary
from pipeline.workspace.saved_model import read_saved_result

HOW_TO_RUN = {"backend", "memory", "parts", "spark", "hadoop"}


class Match(TableJob):
    """Find each row's best match in a reference, which stays as it is: matches.csv."""

    task_namespace = NAMESPACE
    table_name, suffix = "matches", "matched"

    against: OptionalParameter = flag("the reference: a result folder, or a table")

    def plan(self, *overrides: Layer) -> Plan:
        if not self.against:
            raise Mistake("Name the reference with --against: a result folder, or a table.")
        return super().plan({"clean_sources": False}, *overrides)

    def defaults(self) -> Layer:
        """A result's own threshold says what is good enough, since its plugins give the scores."""
        if not self._is_against_a_result():
            return {}
        return {
            "threshold": read_saved_result(Location.of(str(self.against))).model.settings[
                "threshold"
            ]
        }

    def reference(self, plan: Plan) -> Plan:
        """Plan the reference. Its checkpoints, if it needs any, go to this task's folder."""
        if self._is_against_a_result():
            how = plan.settings.model_dump(mode="json", include=HOW_TO_RUN)
            found = make_plan({**how, "out": self.against}, continues=True)
        else:
            found = super().plan(
                {"data": self.against, "out": plan.out.address, "clean_sources": False}
            )
            settings = found.settings.model_copy(update={"clean_sources": True})
            found = found.model_copy(update={"settings": settings})
        return found.model_copy(update={"out": plan.out})

    def key(self, plan: Plan) -> str:
        reference = self.reference(plan)
        return fingerprint(plan.key, reference.key, reference.saved and reference.saved.run.name)

    def check(self, plan: Plan) -> None:
        super().check(plan)
        check_can_look_up(reference := self.reference(plan))
        ResultFolder(plan.out, reference.digests).check(self.writes(plan))

    def graph(self, plan: Plan, run: str) -> Any:
        return MatchGraph(plan, run, self.reference(plan))

    def steps(self, graph: MatchGraph) -> Steps[Any]:
        yield [graph.listed.read]  # apart, so that nothing else runs after a mistake in it
        yield [graph.correspond]
        yield [graph.arrange]
        return graph

    def finish(self, graph: MatchGraph) -> None:
        reference = [*graph.against.files, *graph.against.also_shown]
        plan, found = (
            graph.plan.model_copy(update={"also_shown": reference}),
            graph.arrange.outcome(),
        )
        draft_of_one_table(plan, self.table_name, Content.of(rows := found.rows, found.header))
        for note in graph.correspond.outcome().notes:
            terminal.note(note)
        self.show(plan, self.publish(plan, rows=rows.size, matched=found.matched))

    def show(self, plan: Plan, summary: Summary, unchanged: bool = False) -> None:
        rows, matched = summary[self.table_name]["rows"], summary[self.table_name]["matched"]
        counts = f"{matched:,} of {rows:,} rows; {rows - matched:,} have no good match"
        terminal.say(f"Matched   {counts}", f"Results   {plan.out}")

    def _is_against_a_result(self) -> bool:
        return ResultFolder(Location.of(str(self.against))).is_ours()


class QuietMatch(Match):
    """For `pipeline.match`, which returns the table."""

    task_namespace = "dwm"

    def show(self, plan: Plan, summary: Summary, unchanged: bool = False) -> None:
        pass
