"""The files of Link and Wash, from the outcomes of their phases."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
import yaml

from pipeline.files.folder import ENTITIES
from pipeline.files.parms import parms_text
from pipeline.files.past import write_past
from pipeline.files.review import Question, write_review
from pipeline.files.sources import stem
from pipeline.files.verdicts import Identity
from pipeline.flow.rows import Table
from pipeline.flow.work import Work
from pipeline.phases.names import as_given, entity_name, identifier, known_columns
from pipeline.phases.understand import all_roles
from pipeline.plan import Choice, Plan
from pipeline.results.writing import csv_bytes, write_table
from pipeline.storage.place import Place

SETTINGS, PARMS, REPORT = "settings.yaml", "parms.txt", "report.html"
LINKED = ("links", "changes")
WASHED = ("cleaned", "corrections", "golden", "origins", "conflicts", "merges")


def file_names(plan: Plan, washing: bool) -> list[str]:
    tables = [*LINKED, *WASHED * washing, *["pairs"] * plan.settings.pairs]
    extras = {link_index_name(plan): plan.settings.link_index, PARMS: plan.tuner, REPORT: washing}
    names = [f"{table}.{plan.settings.format}" for table in tables]
    return [*names, SETTINGS, *filter(extras.get, extras)]


def link_index_name(plan: Plan) -> str:
    return f"{stem(plan.sources[0].place)}-LinkIndex.txt"


@dataclass(frozen=True)
class Results:
    folder: Place
    plan: Plan
    work: Work

    def write_links(self) -> None:
        source = ["source"] * self.work.has_several_sources
        entity, previous = (
            entity_name(pl.col(name)).alias(name) for name in ("entity", "previous")
        )
        self._table(
            "links", lambda part: part.select("id", "cluster", "confidence", *source, entity)
        )
        self._table("changes", lambda part: part.with_columns(entity, previous))
        if "pairs" in self.work.inputs:
            self._table("pairs")
        if self.plan.settings.link_index:
            self._write_link_index()

    def write_cleaned(self) -> None:
        self._table("cleaned", header=list(self.work.header))
        self._table("corrections", _as_corrections)

    def write_golden(self) -> None:
        columns = self.work.inputs["golden"].facts["columns"]
        entity = entity_name(pl.col("cluster")).alias("entity")
        values, origins = (
            [f"{kind} {n}" for n in range(len(columns))] for kind in ("value", "origin")
        )
        self._table(
            "golden",
            lambda part: part.select(
                entity, "cluster_name", "size", "members", "certainty", *values
            ),
            ["entity", "cluster", "size", "members", "certainty", *columns],
        )
        self._table(
            "origins", lambda part: part.select(entity, *origins), ["entity", *columns], "golden"
        )
        self._table("conflicts", lambda part: part.select(entity, pl.exclude("cluster")))
        self._write_merges()

    def write_review(self, name: str) -> None:
        work, pairs = self.work, pl.concat(self.work.rows("review").tables())
        records = work.records.find(pl.concat([pairs["left"], pairs["right"]]))
        rows, columns = identifier(work)(records).to_dicts(), known_columns(work)
        known = {row.pop("record"): Identity(**row, columns=columns) for row in rows}
        header = {name: at for name, at in work.header.items() if at[0] in ("cells", "carried")}
        cells = dict(zip(records["record"], Table(as_given(records, header)).rows(), strict=True))
        questions = [
            Question(
                known[a], known[b], score, together, list(zip(cells[a], cells[b], strict=True))
            )
            for a, b, score, together in pairs.rows()
        ]
        last_answer = (
            work.inputs["verdicts"].facts["last_answer"] if "verdicts" in work.inputs else 0
        )
        write_review(self.folder / name, list(header), questions, last_answer)

    def write_past(self, clusters: str, basis: str | None) -> None:
        work, entities = self.work, self.work.rows("entities")

        def rows() -> Iterator[Table]:
            for part in work.records.tables():
                yield entities.find(part["record"]).with_columns(identifier(work)(part))
            for part in entities.tables():
                yield part.filter(pl.col("record") >= work.size)

        verdicts = work.inputs["verdicts"].facts["verdicts"] if "verdicts" in work.inputs else []
        about = {"clusters": clusters, "basis": basis, **work.inputs["entities"].facts}
        write_past(
            self.folder / ENTITIES,
            rows(),
            {**about, "columns": known_columns(work), "verdicts": verdicts},
        )

    def write_settings(self, tuned: bool) -> None:
        """All but where the result and its past are, so that a copy can serve as a template."""
        plan, inputs = self.plan, self.work.inputs
        settings = {
            **plan.settings.model_dump(mode="json", exclude={"out", "previous", "fresh"}),
            **self.work.inputs["records"].facts["discovered"],
            "entity": self.work.entity,
            "roles": all_roles(inputs["records"].facts, inputs["roles"].facts),
            **{kind: _described(choice) for kind, choice in plan.plugins.items()},
            "correctors": [_described(choice) for choice in plan.correctors],
            "rules": {column: _described(choice) for column, choice in plan.rules.items()},
        }
        text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
        (self.folder / SETTINGS).write(text.encode())
        if tuned:
            (self.folder / PARMS).write(parms_text(settings).encode())

    def _table(
        self,
        name: str,
        shape: Callable[[Table], Table] = lambda part: part,
        header: Sequence[str] | None = None,
        origin: str | None = None,
    ) -> None:
        rows = self.work.rows(origin or name)
        write_table(
            self.folder, name, map(shape, rows.tables()), rows.size, self.plan.settings, header
        )

    def _write_merges(self) -> None:
        """Each cluster keeps the record that it is named after, as its golden record does."""
        members = self.work.rows("members").select("cluster_name", "name")
        pairs = (part.filter(pl.col("name") != pl.col("cluster_name")) for part in members.tables())
        size = members.size - self.work.rows("golden").size
        write_table(self.folder, "merges", pairs, size, self.plan.settings, ["keep", "merge"])

    def _write_link_index(self) -> None:
        """The original's format, with each record's tokens if they are asked for."""
        with (self.folder / link_index_name(self.plan)).writing() as file:
            file.write(b"RefID, ClusterID\n")
            for table in self.work.rows("links").tables():
                line = pl.format("{}, {}", "name", "cluster")
                if self.plan.settings.link_index == "tokens":
                    found = self.work.tokens.select("text").find(table["record"])
                    texts = found.group_by("record").agg(text=(" " + pl.col("text")).str.join())
                    table = table.join(texts, on="record", how="left", maintain_order="left")
                    line = line + "," + pl.col("text").fill_null("")
                file.write(csv_bytes(table.select(line), quote_style="never"))


def _as_corrections(part: Table) -> Table:
    return part.select(
        pl.col("name").alias("record"), pl.col("column").cast(str), "old", "new", "reason"
    )


def _described(choice: Choice) -> dict[str, Any]:
    return {"name": choice.name, **choice.settings}
