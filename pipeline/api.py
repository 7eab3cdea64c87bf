"""All that a plugin's author imports."""

from pipeline.compiling import compiled, compiled_bare, inlined
from pipeline.errors import Mistake, suggest
from pipeline.flow.arrays import Array, Ragged, distinct, indices, roots, runs, spans, union_find
from pipeline.flow.rows import Rows, Table, in_sample, scrambled
from pipeline.flow.stored import Stored
from pipeline.protocols.batches import Clusters, Match, Pairs, Token, token_lists
from pipeline.protocols.cleaning import Mender, Rule
from pipeline.protocols.constraints import Constraint
from pipeline.protocols.databases import Cursor, Database, DatabaseTable
from pipeline.protocols.hooks import hookimpl
from pipeline.protocols.kinds import (
    Blocker,
    Closure,
    Comparator,
    Corrector,
    Encoder,
    Judge,
    Tokenizer,
    Tuner,
)
from pipeline.protocols.learning import Learner
from pipeline.protocols.plugin import TOLERANCE, InputFile, Plugin, Settings
from pipeline.protocols.roles import ENTITIES, Column, Entity, Habits, Identifies, Role, Sample
from pipeline.protocols.work import Work
from pipeline.reading.text import read_lines
from pipeline.registry import plugin_named
from pipeline.values.amounts import as_number
from pipeline.values.cells import cells_of, filled_cells, folded, rewritten_where
from pipeline.values.conventions import Convention
from pipeline.values.dates import as_date, check_sortable, is_day_first, with_plain_dates
from pipeline.values.filler import FILLER, is_filler, says_yes
from pipeline.values.garbling import ungarbled
from pipeline.values.tokens import cell_places, emphases, is_number

__all__ = [
    "ENTITIES",
    "FILLER",
    "TOLERANCE",
    "Array",
    "Blocker",
    "Closure",
    "Clusters",
    "Column",
    "Comparator",
    "Constraint",
    "Convention",
    "Corrector",
    "Cursor",
    "Database",
    "DatabaseTable",
    "Encoder",
    "Entity",
    "Habits",
    "Identifies",
    "InputFile",
    "Judge",
    "Learner",
    "Match",
    "Mender",
    "Mistake",
    "Pairs",
    "Plugin",
    "Ragged",
    "Role",
    "Rows",
    "Rule",
    "Sample",
    "Settings",
    "Stored",
    "Table",
    "Token",
    "Tokenizer",
    "Tuner",
    "Work",
    "as_date",
    "as_number",
    "cell_places",
    "cells_of",
    "check_sortable",
    "compiled",
    "compiled_bare",
    "distinct",
    "emphases",
    "filled_cells",
    "folded",
    "hookimpl",
    "in_sample",
    "indices",
    "inlined",
    "is_day_first",
    "is_filler",
    "is_number",
    "plugin_named",
    "read_lines",
    "rewritten_where",
    "roots",
    "runs",
    "says_yes",
    "scrambled",
    "spans",
    "suggest",
    "token_lists",
    "ungarbled",
    "union_find",
    "with_plain_dates",
]
