"""All that a plugin's author imports."""

from pipeline.errors import Mistake
from pipeline.files.text import read_lines
from pipeline.flow.arrays import Array, spans
from pipeline.flow.rows import Rows, Table
from pipeline.flow.stored import Stored
from pipeline.flow.work import Work
from pipeline.protocols.batches import Clusters, Pairs, Token
from pipeline.protocols.hooks import hookimpl
from pipeline.protocols.kinds import Blocker, Closure, Comparator, Corrector, Judge, Tokenizer
from pipeline.protocols.plugin import TOLERANCE, InputFile, Plugin, Settings
from pipeline.protocols.texts import is_number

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
    "Rows",
    "Settings",
    "Stored",
    "Table",
    "Token",
    "Tokenizer",
    "Work",
    "hookimpl",
    "is_number",
    "read_lines",
    "spans",
]
