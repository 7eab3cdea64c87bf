"""Link and Wash."""

import functools
import operator
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import luigi

from pipeline import terminal
from pipeline.engines.local import LocalEngine
from pipeline.files.checkpoints import Checkpoint
from pipeline.files.folder import Summary
from pipeline.flow.work import Work
from pipeline.plan import Plan
from pipeline.registry import installed
from pipeline.results.contents import REPORT, Results, file_names
from pipeline.results.report import write_report
from pipeline.results.workbook import WORKBOOK, wants_workbook, write_workbook
from pipeline.storage.place import Place
from pipeline.tasks import finishing, graph
from pipeline.tasks.base import Phase
from pipeline.tasks.defaults import NAMESPACE
from pipeline.tasks.job import Job, Steps
from pipeline.tasks.summary import summarize


class Link(Job):
    """Find the records that describe the same thing, and write links.csv."""

    task_namespace = NAMESPACE
    kind = "Link"
    ends: ClassVar[dict[str, type[Phase]]] = {
        "entities": finishing.Entities,
        "changes": finishing.Changes,
        "links": finishing.Links,
    }

    def output(self) -> luigi.LocalTarget:
        plan = self.plan()
        return luigi.LocalTarget((plan.out / f"links.{plan.settings.format}").address)

    def writes(self, plan: Plan) -> list[str]:
        return file_names(plan, washing=isinstance(self, Wash)) + [WORKBOOK] * wants_workbook(plan)

    def is_done(self, plan: Plan, summary: Summary) -> bool:
        return summary.get("key") == plan.key and summary["task"] in (self.kind, "Wash")

    def steps(self, read: Phase) -> Steps:
        asked, aside = read.plan, list[Phase]()
        if asked.truth:
            yield read.other(graph.Truth)
        judge = yield from self.matched(read, aside)
        kinds = self.ends | ({"metrics": finishing.Measure} if asked.truth else {})
        kinds |= {"pairs": finishing.NamePairs} if asked.settings.pairs else {}
        ends = {name: judge.then(kind) for name, kind in kinds.items()}
        seen: set[Place] = set()
        phases = [one for end in (*aside, judge, *ends.values()) for one in end.lineage(seen)]
        yield phases

        named = ends["links"].needs() | ends | {type(one).__name__.lower(): one for one in aside}
        inputs = {name: phase.checkpoint.outcome() for name, phase in named.items()}
        draft = asked.folder.draft()
        files = Results(draft, judge.plan, Work(LocalEngine(0), draft, inputs))
        files.write_settings(tuned="tune" in inputs)
        basis = judge.then(finishing.Entities).recipe()
        clusters = named["clusters"].checkpoint.folder.name
        writers = [files.write_golden, files.write_cleaned] if "golden" in inputs else []
        writers += [functools.partial(files.write_past, clusters, basis), files.write_links]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(operator.call, writers))
        summary = {"task": self.kind, "key": asked.key, "input": asked.input_key}
        self.finish(files, summary | summarize(judge, phases), seen)

    def finish(self, files: Results, summary: Summary, used: set[Place]) -> None:
        plan = files.plan
        if wants_workbook(plan):
            summary["notes"] += write_workbook(
                files.folder, plan.settings.format, summary["records"]
            )
        summary["notes"] += plan.folder.publishing_notes()
        plan.folder.publish(summary)
        plan.folder.tidy(lambda checkpoint: checkpoint in used or self.spares(plan, checkpoint))
        self.show(plan, summary)

    def spares(self, plan: Plan, unused: Place) -> bool:
        """Other settings may be tried again, but another input's records must not linger."""
        checkpoint = Checkpoint(unused)
        return checkpoint.is_whole() and checkpoint.manifest().get("input") == plan.input_key

    def show(self, plan: Plan, summary: Summary, unchanged: bool = False) -> None:
        unread = [name for name in plan.folder.answered() if plan.out / name != plan.workbook]
        notes = [f"{name} has been edited. Pass it as --verdicts to apply it." for name in unread]
        terminal.result(summary, plan.out, [*installed().faults, *notes], unchanged)


class Wash(Link):
    """Link the records, then clean them: golden.csv, cleaned.csv, report.html and review.xlsx."""

    task_namespace, kind = "", "Wash"
    ends: ClassVar = Link.ends | {
        "corrections": finishing.Mend,
        "cleaned": finishing.Clean,
        "golden": finishing.Golden,
        "conflicts": finishing.Conflicts,
        "members": finishing.Gather,
        "review": finishing.Review,
        "survey": finishing.Survey,
    }

    def finish(self, files: Results, summary: Summary, used: set[Place]) -> None:
        plan, inputs = files.plan, files.work.inputs
        title = ", ".join(source.name for source in plan.sources)
        survey, tokens = inputs["survey"].facts, inputs["tokens"].facts["by_column"]
        write_report(files.folder / REPORT, title, summary, survey, tokens)
        files.write_review(workbook := plan.folder.free_workbook())
        if workbook != "review.xlsx":
            summary["notes"].append(
                f"review.xlsx was left as it is. The new pairs are in {workbook}."
            )
        super().finish(files, summary, used)

    def spares(self, plan: Plan, unused: Place) -> bool:
        return False
