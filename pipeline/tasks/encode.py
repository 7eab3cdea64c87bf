"""The Encode task. Its folder gets sent to others, so its checkpoints are kept beside it."""

from luigi import OptionalParameter

from pipeline import terminal
from pipeline.api import Mistake
from pipeline.graph.control import Steps
from pipeline.graph.declarations import Graph
from pipeline.planning.plan import Plan
from pipeline.results.draft import draft_of_one_table
from pipeline.results.writing import Content
from pipeline.settings import Layer
from pipeline.storage.location import Location
from pipeline.tasks.defaults import NAMESPACE
from pipeline.tasks.job import Job
from pipeline.tasks.request import flag
from pipeline.workspace.folder import LITTER

FILTERS, HEADER, BESIDE = "filters.csv", b"id,filter\n", ".work"


class Encode(Job):
    """Turn some columns into keyed Bloom filters, for linking without showing them."""

    task_namespace = NAMESPACE
    suffix = "encoded"
    encoded = False

    columns: OptionalParameter = flag("the columns to encode, separated by commas")
    secret_file: OptionalParameter = flag("a file that holds the secret (default: $DWM_SECRET)")

    def complete(self) -> bool:
        return self.encoded

    def defaults(self) -> Layer:
        return {"encoder": "bloom"}

    def plan(self, *overrides: Layer) -> Plan:
        if not self.columns:
            raise Mistake("Name the columns to encode, as in --columns name,born,street.")
        secret = {"secret_file": Location.of(self.secret_file).address} if self.secret_file else {}
        plan = super().plan({"encoder": secret, "format": "csv", "rows_per_file": 2**40})
        columns = list(dict.fromkeys(name.strip() for name in self.columns.split(",")))
        beside = Location(plan.out.address + BESIDE)
        # Ids are sent in the clear, so a column such as `patient_id` is not guessed to hold them.
        changes = {"out": beside, "encoded_columns": columns, "kept_ids": [None]}
        return plan.model_copy(update=changes)

    def check(self, plan: Plan) -> None:
        super().check(plan)
        if (folder := _sent(plan)).exists() and not folder.is_folder():
            raise Mistake(f"{folder} is a file. Give --out a folder.")
        for child in folder.children():
            ours = (
                child.name == FILTERS and child.address not in plan.digests and _has_filters(child)
            )
            if not ours and child.name not in LITTER:
                raise Mistake(
                    f"{folder} is to hold nothing but filters, and has {child.name!r}. "
                    "Give --out a new or empty folder."
                )

    def steps(self, graph: Graph) -> Steps[Graph]:
        yield [graph.filter]
        return graph

    def finish(self, graph: Graph) -> None:
        plan, rows = graph.plan, graph.filter.outcome().rows
        draft = draft_of_one_table(plan, "filters", Content.of(rows))
        (folder := _sent(plan)).create()
        (draft / FILTERS).keep_as_private_as(map(Location, plan.digests))
        (draft / FILTERS).move(folder / FILTERS)
        self.end()
        plan.folder.work.remove()
        if not plan.out.children():
            plan.out.remove()
        self.encoded = True
        terminal.say(f"Encoded   {rows.size:,} records", f"Results   {folder}")


def _sent(plan: Plan) -> Location:
    return Location(plan.out.address.removesuffix(BESIDE))


def _has_filters(file: Location) -> bool:
    with file.open() as stream:
        return stream.read(len(HEADER)) == HEADER
