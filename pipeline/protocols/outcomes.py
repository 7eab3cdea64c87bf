"""What phases return. Each outcome is a dataclass, which the phase's checkpoint keeps as JSON.

Those that plugins see through `Work` are here. Any other stands beside the phase that makes it.
"""

from dataclasses import dataclass, field
from typing import Any

from pipeline.flow.stored import Stored


@dataclass(frozen=True, kw_only=True)
class Outcome:
    status: str = ""  # a few words for the terminal and luigid, such as "300 records"
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # reasons why the whole result may be wrong


@dataclass(frozen=True)
class Saved(Outcome):
    """An outcome with a data set."""

    rows: Stored


@dataclass(frozen=True)
class InputTable(Saved):
    """The records, and how the input files were laid out."""

    columns: list[str]  # those that are evidence
    input_bytes: int = 0
    sample: list[int] = field(default_factory=list)  # record numbers, in the order of drawing
    header: dict[str, tuple[str, str]] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)  # other files' names for the columns
    wholes: dict[str, str] = field(default_factory=dict)
    id_columns: dict[str, str | None] = field(default_factory=dict)  # by source
    source_column: str | None = None
    has_several_sources: bool = False
    discovered: dict[str, str] = field(default_factory=dict)  # settings, such as the delimiter


@dataclass(frozen=True)
class Understanding(Outcome):
    """What the records describe, and what each evidence column holds."""

    entity: str
    entity_overruled: bool
    roles: dict[str, str]
    habits: dict[str, dict[str, Any]]
    ignored: list[str]  # the columns that say nothing about this kind of entity
    dates: list[list[str]]  # the year, month and day columns of each date that is spread out


@dataclass(frozen=True)
class CountedTokens(Saved):
    by_column: dict[str, int]  # how many tokens each column has
    vocabulary: Stored  # the `frequency` of each token's `hash`
