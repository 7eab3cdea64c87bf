"""Registers the built-in plugins of this package, and the methods that combine them.

Each kind of plugin has a folder. The tokenizers and the comparators of ordinary records are in the
top-level `tokenizers/` and `comparators/`.
"""

from typing import Any

from pipeline.api import Plugin, hookimpl

from .blockers.bloom_bands import BloomBands
from .blockers.frequency import FrequencyBlocker
from .blockers.join.plugin import SimilarityJoin
from .blockers.neighbours.plugin import Neighbours
from .blockers.predicates import Predicates
from .blockers.shared_terms import SharedTerms
from .blockers.sorted_neighbourhood import SortedNeighbourhood
from .closures.average import AverageLink
from .closures.cliques import Cliques
from .closures.transitive import Transitive
from .comparators.dice import Dice
from .constraints.columns import AlwaysIfSame, NeverIfDifferent
from .correctors.block import BlockCorrection
from .correctors.spelling import GlobalCorrection
from .databases.duckdb import DuckDB
from .databases.postgresql import PostgreSQL
from .databases.sqlite import SQLite
from .encoders.bloom import Bloom
from .judges.doubt import DoubtJudge
from .judges.entropy import EntropyJudge
from .learners.residual import Residual
from .menders.slips import Slips
from .readers.delimited import Delimited
from .readers.id_lines import IdLines
from .readers.json_lines import Json
from .readers.parquet import Parquet
from .readers.workbooks import Workbook
from .roles import ROLES
from .rules.collecting import AllValues, AnyMember
from .rules.numbers import Greatest, Least, Mean, Median, Sum
from .rules.preferences import Agreement, Longest, MostFrequent, Newest, PreferredSource
from .tuners.classic import ClassicDiscovery
from .writers.delimited import CsvWriter
from .writers.parquet import ParquetWriter

AUTO = {
    "tokenizer": "universal",
    "correctors": [],
    "blocker": "neighbours",
    "comparator": "calibrated",
    "closure": "average",
    "judge": "doubt",
    "learner": "residual",
    "threshold": 0.5,
    "edit_threshold": 0.25,  # someone who has moved keeps little but a name and an id
}
CLASSIC: dict[str, Any] = {
    "tokenizer": "splitter",
    "correctors": [],
    "blocker": "frequency",
    "comparator": "matrix",
    "closure": "transitive",
    "judge": "entropy",
    "learner": None,
    "threshold": 0.77,
    "tuner": "classic-discovery",
}


@hookimpl
def dwm_plugins() -> list[type[Plugin]]:
    return [
        *ROLES,
        NeverIfDifferent,
        AlwaysIfSame,
        GlobalCorrection,
        BlockCorrection,
        Neighbours,
        FrequencyBlocker,
        *(SimilarityJoin, SharedTerms, Predicates, SortedNeighbourhood),
        *(AverageLink, Transitive, Cliques),
        *(Bloom, BloomBands, Dice),
        DoubtJudge,
        EntropyJudge,
        ClassicDiscovery,
        Residual,
        Slips,
        *(Agreement, MostFrequent, Longest, Newest, PreferredSource),
        *(Least, Greatest, Mean, Median, Sum),
        *(AnyMember, AllValues),
        *(Delimited, Workbook, Json, Parquet, IdLines),
        *(CsvWriter, ParquetWriter),
        *(PostgreSQL, SQLite, DuckDB),
    ]


@hookimpl
def dwm_methods() -> dict[str, dict[str, Any]]:
    return {"auto": AUTO, "classic": CLASSIC}
