"""Writes all the files of a Link or a Wash into the draft of the result folder."""

from functools import partial

import polars as pl

from pipeline.api import Table, Work
from pipeline.graph.declarations import Graph
from pipeline.graph.runner import scratch_flow
from pipeline.planning.plan import Plan
from pipeline.reading.sources import stem
from pipeline.records.names import as_given, identifier, known_columns, names_of
from pipeline.results.entities import entities_writing
from pipeline.results.model import saved_model
from pipeline.results.report import REPORT, report_template, write_report
from pipeline.results.settings_file import PARMS, SETTINGS, wants_parms, write_settings
from pipeline.results.summary import summarize
from pipeline.results.tables import tables
from pipeline.results.workbook import WORKBOOK, wants_workbook, write_workbook
from pipeline.results.writing import Content, Each, Writing, table_writings, write_files
from pipeline.review.workbook import Question, write_review
from pipeline.storage.location import Location
from pipeline.workspace.folder import ENTITIES, Summary
from pipeline.workspace.verdicts import Identity

REVIEW = "review.xlsx"


def file_names(plan: Plan, cleans: bool) -> list[str]:
    optional = {
        _link_index_name(plan): plan.settings.link_index,
        PARMS: wants_parms(plan),
        REPORT: cleans,
        WORKBOOK: wants_workbook(plan),
    }
    names = [f"{table}.{plan.settings.format}" for table in tables(plan, cleans)]
    return [*names, SETTINGS, *(name for name, is_wanted in optional.items() if is_wanted)]


def draft_of_one_table(plan: Plan, name: str, content: Content) -> Location:
    """Start a draft that has only this table, and return its folder."""
    draft = plan.folder.draft()
    with scratch_flow(plan) as flow:
        write_files(flow.each, table_writings(draft, name, content, plan))
    return draft


def write_draft(graph: Graph, cleans: bool, each: Each | None = None) -> Summary:
    """Write the files from the last round's graph, and return the summary to publish them with.

    The engine's workers write the tables, unless `each` has others do it.
    """
    plan, draft = graph.plan, graph.plan.folder.draft()
    write_settings(draft, graph)
    review_name = plan.folder.free_workbook() if cleans else REVIEW
    with scratch_flow(plan) as flow:
        work = graph.finished.work(flow)
        writings = [entities_writing(draft / ENTITIES, work, graph, saved_model(graph, cleans))]
        for name, make in tables(plan, cleans).items():
            writings += table_writings(draft, name, make(graph), plan)
        if plan.settings.link_index:
            writings.append(_link_index_writing(draft / _link_index_name(plan), work, graph))
        if cleans:
            writings.insert(1, _review_writing(draft / review_name, work, graph))
        work.together(
            lambda: write_files(each or work.each, writings),
            lambda: report_template() if cleans else None,  # which is then at hand
        )

    summary = summarize(graph, cleans)
    if cleans:
        (draft / REPORT).write(b"")  # It is filled in last, so that it has every note.
    if review_name != REVIEW:
        summary["notes"].append(f"{REVIEW} was left as it is. The new pairs are in {review_name}.")
    if wants_workbook(plan):
        summary["notes"] += write_workbook(draft, plan.settings.format, work.size)
    summary["notes"] += plan.folder.publishing_notes()
    if cleans:
        write_report(draft / REPORT, graph, summary)
    return summary


def _review_writing(location: Location, work: Work, graph: Graph) -> Writing:
    asked = graph.review.outcome()
    pairs, records = (pl.concat(rows.tables()) for rows in (asked.rows, asked.records))
    rows, columns = identifier(work)(records).to_dicts(), known_columns(work)
    known = {row.pop("record"): Identity(**row, columns=columns) for row in rows}
    header = {name: at for name, at in work.header.items() if at[0] in ("cells", "carried")}
    cells = dict(zip(records["record"], Table(as_given(records, header)).rows(), strict=True))
    questions = [
        Question(known[a], known[b], score, together, list(zip(cells[a], cells[b], strict=True)))
        for a, b, score, together in pairs.rows()
    ]
    last_answer = graph.verdicts.outcome().last_answer if graph.has_verdicts else 0

    def write() -> list[Location]:
        write_review(location, list(header), questions, last_answer)
        return [location]

    return write


def _link_index_name(plan: Plan) -> str:
    return f"{stem(plan.sources[0].location)}-LinkIndex.txt"


def _link_index_writing(location: Location, work: Work, graph: Graph) -> Writing:
    """Return what writes the original's format, with each record's tokens if they are asked for."""
    links, tokens = graph.links.outcome().rows, work.tokens.select("text")
    named = partial(names_of, work.records, work.has_several_sources)
    with_tokens = graph.plan.settings.link_index == "tokens"

    def write() -> list[Location]:
        with location.writing() as file:
            file.write(b"RefID, ClusterID\n")
            for table in links.tables():
                table = table.with_columns(
                    name=named(table["record"]), cluster=named(table["least"])
                )
                line = pl.format("{}, {}", "name", "cluster")
                if with_tokens:
                    found = tokens.find(table["record"])
                    texts = found.group_by("record").agg(text=(" " + pl.col("text")).str.join())
                    table = table.join(texts, on="record", how="left", maintain_order="left")
                    line = line + "," + pl.col("text").fill_null("")
                lines = table.select(line).write_csv(include_header=False, quote_style="never")
                file.write(lines.encode())
        return [location]

    return write
