"""What `explain` returns."""

import html
import json
from collections.abc import Sequence
from typing import Any

import polars as pl

from pipeline import terminal
from pipeline.errors import Mistake
from pipeline.phases.tools.explain import Findings
from pipeline.python.inputs import Data
from pipeline.python.running import task_for
from pipeline.reading.tables import as_text
from pipeline.tasks.explain import QuietExplain, as_lines, token_rows
from pipeline.tasks.processes import run_here

TOKEN_COLUMNS = {
    **dict.fromkeys(["left_column", "left", "right_column", "right"], pl.String),
    **dict.fromkeys(["weight", "credit"], pl.Float64),
}


class Explanation:
    """Why a record is in its cluster, or why two are together or apart.

    `reasons` are sentences. `tokens` shows how the words of the two records in `pair` were matched.
    For one record, the other is its strongest link or its nearest miss, if it has either.
    """

    def __init__(self, found: Findings) -> None:
        self.reasons, self.pair = found.reasons, tuple(found.names)
        self.tokens = pl.DataFrame(token_rows(found), TOKEN_COLUMNS, orient="row")
        self._text = terminal.printable("\n".join(as_lines(found)))

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>"


def run_explain(data: Data, ids: Sequence[object], settings: dict[str, Any]) -> Explanation:
    """Run the Explain task on one or two ids of any type."""
    if len(ids) not in (1, 2):
        raise Mistake("Name one record or two, as in ids='C01' or ids=['C01', 'C04'].")
    names = [as_text(pl.Series([one]), "The id").item() for one in ids]
    with task_for(QuietExplain, data, settings, ids=json.dumps(names)) as (task, _):
        run_here(task)
    return Explanation(task.found)
