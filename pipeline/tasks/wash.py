"""Link and Wash."""

import luigi
from luigi import OptionalParameter

from pipeline import terminal
from pipeline.errors import Mistake
from pipeline.graph.calls import lineage
from pipeline.graph.control import Steps
from pipeline.graph.declarations import Graph
from pipeline.graph.recleaning import recleaned
from pipeline.graph.resolving import resolved
from pipeline.planning.plan import Plan
from pipeline.registry import installed
from pipeline.results.database import check_database, is_in_database, write_to_database
from pipeline.results.draft import file_names, write_draft
from pipeline.results.history import check_limits
from pipeline.results.model import kept_checkpoints
from pipeline.review.workbook import FROM_THE_BROWSER
from pipeline.settings import Layer
from pipeline.storage.location import Location
from pipeline.tasks.defaults import NAMESPACE
from pipeline.tasks.job import Job
from pipeline.tasks.request import flag
from pipeline.workspace.checkpoints import Checkpoint
from pipeline.workspace.folder import PENDING, Summary


class Link(Job):
    """Find the records that describe the same thing, and write links.csv."""

    task_namespace = NAMESPACE
    cleans, continues = False, True

    add: OptionalParameter = flag("rows to add to the result in --out; a known id is replaced")
    remove: OptionalParameter = flag("a file of ids to take out of the result in --out")

    def plan(self, *overrides: Layer) -> Plan:
        changes = {name: value for name in ("add", "remove") if (value := getattr(self, name))}
        if changes and self.data:
            raise Mistake("--add and --remove change the records in --out. Leave out --data.")
        return super().plan(changes, *overrides)

    def output(self) -> luigi.LocalTarget:
        plan = self.plan()
        return luigi.LocalTarget((plan.out / f"links.{plan.settings.format}").address)

    def writes(self, plan: Plan) -> list[str]:
        return file_names(plan, self.cleans)

    def is_done(self, plan: Plan, summary: Summary) -> bool:
        is_same = summary.get("key") == plan.key and (summary["task"] == "Wash" or not self.cleans)
        return is_same and is_in_database(plan, summary)

    def check(self, plan: Plan) -> None:
        super().check(plan)
        check_database(plan, self.cleans)

    def steps(self, graph: Graph) -> Steps[Graph]:
        # A bad truth file fails early, unless the records are yet to be changed or sorted.
        if graph.plan.truth and not graph.plan.saved:
            yield [graph.truth]
        graph = yield from resolved(graph, self.plan, self.cleans)
        if graph.plan.settings.fail_if:
            yield [graph.entities, graph.changes, graph.links]
            check_limits(graph)
        if self.cleans:
            graph = recleaned(graph)
        yield lineage(graph.result_phases(self.cleans))
        return graph

    def finish(self, graph: Graph) -> None:
        plan, team = graph.plan, self.latest.team if self.latest else None
        summary = write_draft(graph, self.cleans, team.write if team else None)
        summary |= write_to_database(graph, self.cleans)  # first, since it may be refused
        with plan.folder.freeing_later():
            plan.folder.publish(summary)
            used = kept_checkpoints(graph, self.cleans)
            plan.folder.tidy(lambda folder: folder.name in used or self.spares(plan, folder))
        self.show(plan, summary)

    def spares(self, plan: Plan, unused: Location) -> bool:
        """Other settings may be tried again, but another input's records must not linger."""
        is_changed = plan.additions or plan.removals
        return not is_changed and Checkpoint(unused).input_key() == plan.input_key

    def show(self, plan: Plan, summary: Summary, unchanged: bool = False) -> None:
        unread = [name for name in plan.folder.answered() if plan.out / name != plan.workbook]
        notes = [f"{name} has been edited. Pass it as --verdicts to apply it." for name in unread]
        applies_them = plan.workbook and plan.workbook.name.startswith(FROM_THE_BROWSER)
        if (plan.out / PENDING).exists() and not applies_them:
            notes.append("Changes that were made in the browser still wait. Apply them in Serve.")
        terminal.result(summary, plan.out, [*installed().faults, *notes], unchanged)


class Wash(Link):
    """Link the records, then clean them: golden.csv, cleaned.csv, report.html and review.xlsx."""

    task_namespace = ""
    cleans = True

    def spares(self, plan: Plan, unused: Location) -> bool:
        return False
