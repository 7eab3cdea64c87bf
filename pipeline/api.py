"""All that a plugin's author imports."""

from pipeline.compiling.decorators import compiled, compiled_bare, inlined
from pipeline.compiling.precompiled import precompiled
from pipeline.compiling.prefetching import prefetch
from pipeline.errors import Mistake, as_mistake, suggest
from pipeline.flow.arrays import (
    Array,
    Ragged,
    enum_numbers,
    indices,
    roots,
    runs,
    stable_order,
    union_find,
)
from pipeline.flow.counting import frequencies, summed_frequencies
from pipeline.flow.numbering import distinct, places
from pipeline.flow.patches import patched
from pipeline.flow.rows import PAIR, Rows, Table, in_sample, scrambled
from pipeline.flow.searching import spans
from pipeline.flow.stored import Stored
from pipeline.protocols.batches import Clusters, LookUp, Match, Pairs, Token, token_lists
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
from pipeline.protocols.readers import Dialect, NoHeader, Note, Reader, Split, TextTable
from pipeline.protocols.roles import ENTITIES, Column, Entity, Habits, Identifies, Role, Sample
from pipeline.protocols.work import Work
from pipeline.protocols.writers import Batches, Writer
from pipeline.reading.formulas import inert, restored
from pipeline.reading.ids import is_plain_id
from pipeline.reading.limits import MOST_COLUMNS, check_columns, check_unpacked
from pipeline.reading.ranges import TextRange, text_ranges
from pipeline.reading.text import note_encoding, open_text, read_lines
from pipeline.registry import plugin_named
from pipeline.storage.location import Location
from pipeline.values.amounts import as_number
from pipeline.values.cells import cells_of, filled_cells, folded, lower_case, rewritten_where
from pipeline.values.conventions import Convention
from pipeline.values.dates import as_date, check_sortable, is_day_first, with_plain_dates
from pipeline.values.filler import FILLER, are_filler, is_filler, says_yes
from pipeline.values.garbling import ungarbled
from pipeline.values.tokens import cell_places, emphases, is_number

__all__ = [
    "ENTITIES",
    "FILLER",
    "MOST_COLUMNS",
    "PAIR",
    "TOLERANCE",
    "Array",
    "Batches",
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
    "Dialect",
    "Encoder",
    "Entity",
    "Habits",
    "Identifies",
    "InputFile",
    "Judge",
    "Learner",
    "Location",
    "LookUp",
    "Match",
    "Mender",
    "Mistake",
    "NoHeader",
    "Note",
    "Pairs",
    "Plugin",
    "Ragged",
    "Reader",
    "Role",
    "Rows",
    "Rule",
    "Sample",
    "Settings",
    "Split",
    "Stored",
    "Table",
    "TextRange",
    "TextTable",
    "Token",
    "Tokenizer",
    "Tuner",
    "Work",
    "Writer",
    "are_filler",
    "as_date",
    "as_mistake",
    "as_number",
    "cell_places",
    "cells_of",
    "check_columns",
    "check_sortable",
    "check_unpacked",
    "compiled",
    "compiled_bare",
    "distinct",
    "emphases",
    "enum_numbers",
    "filled_cells",
    "folded",
    "frequencies",
    "hookimpl",
    "in_sample",
    "indices",
    "inert",
    "inlined",
    "is_day_first",
    "is_filler",
    "is_number",
    "is_plain_id",
    "lower_case",
    "note_encoding",
    "open_text",
    "patched",
    "places",
    "plugin_named",
    "precompiled",
    "prefetch",
    "read_lines",
    "restored",
    "rewritten_where",
    "roots",
    "runs",
    "says_yes",
    "scrambled",
    "spans",
    "stable_order",
    "suggest",
    "summed_frequencies",
    "text_ranges",
    "token_lists",
    "ungarbled",
    "union_find",
    "with_plain_dates",
]
