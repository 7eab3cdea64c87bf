"""What a phase or a plugin works with: the results of earlier phases, and an unnamed engine."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

import polars as pl

from pipeline.errors import Mistake, suggest
from pipeline.flow.rows import Grouped, Rows, Side, Table
from pipeline.flow.stored import Sink, Stored
from pipeline.storage.place import Place

BYTES_IN_A_PART = 6 * 2**20
LEAST_BYTES_WORTH_A_CORE = 2**19


class Engine(Protocol):
    @property
    def cores(self) -> int:
        """How many parts it can work on at once."""

    def run(self, rows: Rows, sink: Sink, progress: Callable[[float], None]) -> None:
        """Compute every part of `rows` into the sink, reporting the share that is done."""


@dataclass(frozen=True)
class Outcome:
    """What a phase leaves behind: a data set, and a few facts that fit in JSON."""

    rows: Stored | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Work:
    """The tools and inputs of one phase. It stays on the driver; its data sets can travel."""

    engine: Engine
    folder: Place
    inputs: Mapping[str, Outcome] = field(default_factory=dict)
    round: int = 1
    fixed_parts: int | None = None
    progress: Callable[[float], None] = lambda share: None
    clean_sources: bool = False
    """Whether the user has said that no source holds an entity twice."""

    @property
    def records(self) -> Stored:
        """`record`, `source`, `id`, `line`, and `cells`: a struct of the evidence columns.

        Its `lot` is a hash of those cells, by which samples are drawn.
        """
        return self.rows("records")

    @property
    def tokens(self) -> Stored:
        """`record`, `column`, `text`, `frequency`: a row for each token, in order."""
        return self.rows("tokens")

    @property
    def prepared(self) -> Stored:
        """What the comparator's `prepare` gave, by `record`."""
        return self.rows("prepared")

    @property
    def candidates(self) -> Stored:
        """`left`, `right`: each pair once, the lesser record first."""
        return self.rows("candidates")

    @property
    def scores(self) -> Stored:
        """`left`, `right`, `score`."""
        return self.rows("scores")

    @property
    def closed(self) -> Stored:
        """`record`, `cluster`: this round's clusters, which are to be judged."""
        return self.rows("closed")

    @property
    def clusters(self) -> Stored:
        """`record`, `cluster`, `settled`, `size`: the clusters after the last round."""
        return self.rows("clusters")

    @property
    def members(self) -> Stored:
        """Every `record`, with `source`, `cells`, `confidence`, and its final `cluster`.

        A part has whole clusters in turn, and each row its cluster's `size` and `certainty`.
        """
        return self.rows("members")

    @property
    def size(self) -> int:
        """The number of records."""
        return self.records.size

    @property
    def columns(self) -> list[str]:
        """The names of the evidence columns."""
        return list(self.inputs["records"].facts["columns"])

    @property
    def used_columns(self) -> list[str]:
        """Those of them in which the tokenizer found anything."""
        facts = self.inputs["tokens"].facts
        dates = self.inputs["roles"].facts["dates"] if "roles" in self.inputs else []
        homes = self.wholes | {name: names[0] for names in dates for name in names}
        return [name for name in self.columns if homes.get(name, name) in facts["by_column"]]

    @property
    def wholes(self) -> dict[str, str]:
        """For each column that is part of another file's, as `first` is of `name`, that one."""
        return dict(self.inputs["records"].facts["wholes"])

    @property
    def entity(self) -> str:
        """What the records describe, such as `person`."""
        return str(self.inputs["roles"].facts["entity"])

    @property
    def entity_overruled(self) -> bool:
        """Whether the user has asked for another entity than the one that the columns suggest."""
        return bool(self.inputs["roles"].facts["entity_overruled"])

    @property
    def roles(self) -> dict[str, str]:
        """The name of each evidence column's role."""
        return dict(self.inputs["roles"].facts["roles"])

    @property
    def habits(self) -> dict[str, dict[str, Any]]:
        """How each evidence column writes its values."""
        return dict(self.inputs["roles"].facts["habits"])

    def sample(self, wanted: int) -> pl.Series:
        """The numbers of so many records, or of 5,000 at most, in the order of drawing.

        They are chosen by content, so that adding a record changes one of them at most.
        """
        chosen = self.inputs["records"].facts["sample"][:wanted]
        return pl.Series("record", chosen, pl.UInt32)

    @property
    def header(self) -> dict[str, tuple[str, str]]:
        """All of the user's columns, each with the column and field of `records` that hold it."""
        return dict(self.inputs["records"].facts["header"])

    @property
    def has_several_sources(self) -> bool:
        return bool(self.inputs["records"].facts["several_sources"])

    def column(self, name: str) -> str:
        """The evidence column that a setting names, as any of the files calls it."""
        found = name if name in self.columns else self.inputs["records"].facts["aliases"].get(name)
        if found not in self.columns:
            raise Mistake(f"There is no column {name!r} to use. {suggest(name, self.columns)}")
        return str(found)

    def check_columns(self, names: Iterable[str]) -> None:
        """Refuse a setting that does not name evidence columns as the results do."""
        for name in names:
            if (found := self.column(name)) != name:
                raise Mistake(f"The column {name!r} was matched with {found!r}. Use that name.")

    def sources(self) -> dict[str, int]:
        """How many records each source has. The records are numbered in this order."""
        counts = self.records.select("source").map(
            lambda part: part["source"].rle().struct.unnest()
        )
        totals = self.collect(counts).group_by("value", maintain_order=True).sum()
        return dict(totals.rows())

    @property
    def parts(self) -> int:
        return self.fixed_parts or self.parts_for(self.inputs["records"].facts["bytes"])

    def parts_for(self, input_bytes: int) -> int:
        cores = max(1, min(self.engine.cores, input_bytes // LEAST_BYTES_WORTH_A_CORE))
        return self.fixed_parts or cores * max(1, math.ceil(input_bytes / BYTES_IN_A_PART / cores))

    def rows(self, name: str) -> Stored:
        if name not in self.inputs or (rows := self.inputs[name].rows) is None:
            raise LookupError(f"there are no {name} at this point of the run")
        return rows

    def group(self, function: Callable[..., Table], *sides: Side, parts: int | None = None) -> Rows:
        """Bring rows together, and call `function` on each part, with one table for each side."""
        return Grouped(function, sides, parts or self.parts)

    def save(self, rows: Rows, key: str | None = None) -> Stored:
        """Compute the rows now, so that they can be used twice or looked up by `key`."""
        sink = Sink.within(self.folder, key)
        self.engine.run(rows, sink, self.progress)
        return sink.stored(rows.parts)

    def index(self, *rows: Rows, key: str = "record", end: int | None = None) -> Stored:
        """Save the rows together, in order of a column of record numbers, for direct look-ups."""
        sides = (one.by_range(key, end or self.size) for one in rows)
        return self.save(self.group(lambda *parts: pl.concat(parts), *sides), key)

    def load(self, tables: Iterable[Table]) -> Stored:
        """Make a data set of one or more tables that the driver produces in turn."""
        sink, parts = Sink.within(self.folder), 0
        for table in tables:
            sink.write(parts, table)
            parts += 1
        return sink.stored(parts)

    def collect(self, rows: Rows) -> Table:
        """All the rows as one table. For what stays small, such as a histogram or a sample."""
        return pl.concat(self.save(rows).tables())

    def __reduce__(self) -> NoReturn:
        raise TypeError("`work` cannot go to a worker: take what the function needs from it first")
