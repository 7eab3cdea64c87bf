"""The Explain task."""

from luigi import OptionalParameter

from pipeline import terminal
from pipeline.engines.local import LocalEngine
from pipeline.errors import Mistake
from pipeline.phases.explain import Explanation, explain
from pipeline.plan import Plan
from pipeline.protocols.batches import Token
from pipeline.settings import Layer
from pipeline.tasks.base import Phase
from pipeline.tasks.defaults import NAMESPACE
from pipeline.tasks.finishing import Finishing
from pipeline.tasks.job import Job, Steps
from pipeline.tasks.request import flag


class Finished(Finishing):
    """Never run: it only names all that a finished matching has."""

    def needs(self) -> dict[str, Phase]:
        return {**super().needs(), "candidates": self.candidates(), **self.for_differences()}


class Explain(Job):
    """Say why two records are together or apart."""

    task_namespace = NAMESPACE
    ids: OptionalParameter = flag("two records, separated by a comma")
    explained = False

    def complete(self) -> bool:
        return self.explained

    def plan(self, *overrides: Layer) -> Plan:
        if not self.ids:
            raise Mistake("Name the two records to explain, as in --ids C01,C04.")
        return super().plan(*overrides)

    def defaults(self) -> Layer:
        return self.earlier_settings()

    def steps(self, read: Phase) -> Steps:
        finished = (yield from self.matched(read, [])).then(Finished)
        yield list(finished.needs().values())
        plan = finished.plan
        work = finished.work(LocalEngine(plan.settings.memory), plan.folder.draft())
        comparator = plan.plugins["comparator"].build()
        try:
            _show(
                explain(
                    work,
                    comparator,
                    finished.differences(work),
                    str(self.ids),
                    plan.settings.threshold,
                )
            )
        finally:
            plan.folder.tidy()
        self.explained = True


def _show(found: Explanation) -> None:
    def cells(token: Token | None) -> list[str]:
        return [token.column, token] if token else ["", ""]

    rows = [
        [*cells(left), *cells(right), f"{weight:.2f}", f"{credit:.2f}"]
        for left, right, weight, credit in found.matches
    ]
    terminal.say(*found.reasons, "")
    terminal.table(
        [["column", found.names[0], "column", found.names[1], "weight", "credit"], *rows]
    )
