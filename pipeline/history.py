"""The line of history.csv that each run adds, and the limits that `--fail-if` puts on it."""

import operator
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from pipeline.errors import suggest

CHANGES = ("new", "returned", "grown", "merged", "split", "gone")
MEASURES = ("records", "entities", "match_rate", *CHANGES, "verdicts")
COLUMNS = ("run", "date", *MEASURES)
COMPARISONS = {">": operator.gt, "<": operator.lt, ">=": operator.ge, "<=": operator.le}
LIMIT = re.compile(r"(\w+)\s*([<>]=?)\s*(\d+\.?\d*|\.\d+)\s*(%?)", re.ASCII)


class Limit(NamedTuple):
    text: str
    column: str
    comparison: str
    number: float
    is_percentage: bool

    def is_passed(self, line: Mapping[str, Any], previous_entities: int | None) -> bool:
        """A percentage is of the previous run's entities, so a first run passes no such limit."""
        bound = self.number
        if self.is_percentage:
            whole = 1 if self.column == "match_rate" else previous_entities
            if whole is None:
                return False
            bound = self.number * whole / 100
        return bool(COMPARISONS[self.comparison](line[self.column], bound))


def parse_limits(text: str | None) -> list[Limit]:
    """Read limits such as `gone>5%,records<1000`, or raise ValueError about the first bad one."""
    limits = []
    for item in map(str.strip, text.split(",") if text is not None else []):
        if not (found := LIMIT.fullmatch(item)):
            raise ValueError(f"{item!r} is no limit. Write one as gone>5% or records<1000")
        column, comparison, number, percent = found.groups()
        if column not in MEASURES:
            raise ValueError(f"{column!r} is no count in history.csv. {suggest(column, MEASURES)}")
        limits.append(Limit(item, column, comparison, float(number), bool(percent)))
    return limits
