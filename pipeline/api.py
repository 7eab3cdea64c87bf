"""All that a plugin's author imports."""

from pipeline.errors import Mistake
from pipeline.files.text import read_lines
from pipeline.flow.arrays import Array, Ragged, distinct, indices, roots, runs, spans, union_find
from pipeline.flow.rows import Rows, Table
from pipeline.flow.stored import Stored
from pipeline.flow.work import Work
from pipeline.protocols.batches import Clusters, Pairs, Token
from pipeline.protocols.hooks import hookimpl
from pipeline.protocols.kinds import (
    Blocker,
    Closure,
    Comparator,
    Corrector,
    Judge,
    Tokenizer,
    Tuner,
)
from pipeline.protocols.plugin import TOLERANCE, InputFile, Plugin, Settings
from pipeline.protocols.texts import cell_places, emphases, is_number
from pipeline.protocols.tools import compiled, compiled_bare, in_sample, scrambled
from pipeline.registry import plugin_named

__all__ = [
    "TOLERANCE",
    "Array",
    "Blocker",
    "Closure",
    "Clusters",
    "Comparator",
    "Corrector",
    "InputFile",
    "Judge",
    "Mistake",
    "Pairs",
    "Plugin",
    "Ragged",
    "Rows",
    "Settings",
    "Stored",
    "Table",
    "Token",
    "Tokenizer",
    "Tuner",
    "Work",
    "cell_places",
    "compiled",
    "compiled_bare",
    "distinct",
    "emphases",
    "hookimpl",
    "in_sample",
    "indices",
    "is_number",
    "plugin_named",
    "read_lines",
    "roots",
    "runs",
    "scrambled",
    "spans",
    "union_find",
]
