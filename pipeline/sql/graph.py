"""The phases that a query adds to the graph. They are separate since sqlglot imports slowly."""

from dataclasses import dataclass
from functools import cached_property

from pipeline.fingerprints import fingerprint
from pipeline.graph.calls import Call, Inputs, Phase
from pipeline.graph.declarations import Graph, phase
from pipeline.protocols.outcomes import Saved
from pipeline.records.conventions import Conventions, detect_conventions
from pipeline.sql.matching import Clusterer, all_match, by_comparator, by_truth, must_link_pairs
from pipeline.sql.queue import adjacent, blocks, queue, seeds, washed
from pipeline.sql.reading import Reader
from pipeline.sql.resolver import Resolver, ScoreCache
from pipeline.sql.session import Session, is_bounded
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
        return Call(blocks, self._paired, self.constraints)

    @phase
    def conventions(self) -> Call[Conventions]:
        given, columns = self.plan.settings, self.statement.columns
        return Call(detect_conventions, self.records, columns, given.day_first, given.decimal_comma)

    @phase
    def seeds(self) -> Call[Saved]:
        return Call(seeds, self.records, self._reader, self.blocks)

    @phase
    def queue(self) -> Call[Saved]:
        return Call(queue, self.records, self._reader, self.seeds)

    def session(self) -> Call[Session]:
        """Return the call that gives the answers. It scores pairs itself, so Compare never runs."""
        threshold, constraints = self.plan.settings.threshold, self.constraints
        matcher: object
        clusterer = None
        if self._matcher == "washed":
            scoring, matcher = self.adjacent, all_match
        elif self._matcher == "truth":
            scoring, matcher = self.truth, Call(by_truth, self.truth)
        else:
            scoring, work, closure = self.compare, self.to_compare, self.plan.plugins["closure"]
            matcher = Call(by_comparator, work, self.comparator, self.adjacent)
            clusterer = Call(Clusterer, work, closure, threshold, self.differences, constraints)
        kept = self.plan.folder.work / f"decisions-{fingerprint(scoring.checkpoint.folder.name)}"
        cache, same = (
            Call(ScoreCache, kept, matcher),
            Call(must_link_pairs, self.records, constraints),
        )
        resolver = Call(Resolver, self.adjacent, cache, threshold, same, clusterer)
        ordered = self.queue if is_bounded(self.statement) else None
        return Call(Session, self.records, self._reader, self.seeds, ordered, resolver)

    @cached_property
    def statement(self) -> Statement:
        tables = [source.name for source in self.plan.sources]
        return Statement(parse(self.sql), tables, list(self.read.outcome().header))

    @property
    def has_verdicts(self) -> bool:
        return self._matcher not in ("truth", "washed") and super().has_verdicts

    @property
    def rules(self) -> Phase[Saved] | None:
        return None if self._matcher in ("truth", "washed") else super().rules

    @cached_property
    def _matcher(self) -> str | None:
        return parse(self.sql).matcher

    @property
    def _paired(self) -> Inputs:
        candidates = self.washed if self._matcher == "washed" else self.block
        return self.records.plus(candidates=candidates)

    @property
    def _reader(self) -> Call[Reader]:
        conventions = self.conventions
        return Call(Reader, self.statement, conventions, named_after=(self.sql, conventions))
