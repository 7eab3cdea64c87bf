"""The phases that a query adds to the graph. They are apart because sqlglot is slow to import."""

from dataclasses import dataclass
from functools import cached_property

from pipeline.fingerprints import fingerprint
from pipeline.graph.calls import Call, Inputs
from pipeline.graph.declarations import Graph, phase
from pipeline.protocols.outcomes import Saved
from pipeline.sql import session
from pipeline.sql.answers import is_bounded
from pipeline.sql.queue import Conventions, adjacent, blocks, conventions, queue, seeds, washed
from pipeline.sql.reading import Reader
from pipeline.sql.statement import Statement
from pipeline.sql.syntax import parse


@dataclass(frozen=True, eq=False)
class QueryGraph(Graph):
    sql: str = ""

    @phase
    def washed(self) -> Call[Saved]:
        return Call(washed, self.tokenized, self.plan.previous, checks_input=True)

    @phase
    def adjacent(self) -> Call[Saved]:
        return Call(adjacent, self._paired)

    @phase
    def blocks(self) -> Call[Saved]:
        return Call(blocks, self._paired, self.decisions)

    @phase
    def conventions(self) -> Call[Conventions]:
        given, columns = self.plan.settings, self.statement.columns
        return Call(conventions, self.records, columns, given.day_first, given.decimal_comma)

    @phase
    def seeds(self) -> Call[Saved]:
        return Call(seeds, self.records, self._reader, self.blocks)

    @phase
    def queue(self) -> Call[Saved]:
        return Call(queue, self.records, self._reader, self.seeds)

    def session(self) -> Call[session.Session]:
        """The look-up that gives the answers. It compares pairs itself, so Compare never runs."""
        threshold, closer = self.plan.settings.threshold, None
        if self._matcher == "washed":
            scoring, matcher = self.adjacent, Call(session.all_match)
        elif self._matcher == "truth":
            scoring, matcher = self.truth, Call(session.by_truth, self.truth)
        else:
            scoring, work = self.compare, self.to_compare
            matcher = Call(session.by_comparator, work, self.comparator, self.adjacent)
            closure = self.plan.plugins["closure"]
            closer = Call(
                session.closer, work, closure, threshold, self.differences, self.decisions
            )
        kept = self.plan.folder.work / f"decisions-{fingerprint(scoring.checkpoint.folder.name)}"
        resolver = Call(
            session.resolver, self.adjacent, kept, matcher, threshold, self.decisions, closer
        )
        ordered = self.queue if is_bounded(self.statement) else None
        return Call(session.Session, self.records, self._reader, self.seeds, ordered, resolver)

    @cached_property
    def statement(self) -> Statement:
        tables = [source.name for source in self.plan.sources]
        return Statement(parse(self.sql), tables, list(self.read.outcome().header))

    @property
    def has_verdicts(self) -> bool:
        return self._matcher not in ("truth", "washed") and super().has_verdicts

    @cached_property
    def _matcher(self) -> str | None:
        return parse(self.sql).matcher

    @property
    def _paired(self) -> Inputs:
        return self.records.plus(
            candidates=self.washed if self._matcher == "washed" else self.block
        )

    @property
    def _reader(self) -> Call[Reader]:
        settled = self.conventions
        return Call(session.reader, self.statement, settled, named_after=(self.sql, settled))
