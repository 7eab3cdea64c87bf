"""What a phase or a plugin works with: the outcomes of earlier phases, and a `Flow`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import polars as pl

from pipeline.errors import Mistake, suggest
from pipeline.flow.flow import Flow
from pipeline.flow.rows import Rows
from pipeline.flow.stored import Stored
from pipeline.protocols.outcomes import CountedTokens, InputTable, Outcome, Saved, Understanding

COST_OF_SCATTERING = 2
T = TypeVar("T", bound=Outcome)


@dataclass(frozen=True)
class Work(Flow):
    """The inputs of one phase. Asking for a data set that is not made yet raises LookupError."""

    inputs: Mapping[str, Outcome] = field(default_factory=dict)
    round: int = 1
    clean_sources: bool = False
    """Whether the user has said that no source holds an entity twice."""

    rescores: bool = True
    """For a judge: whether another round could give a pair another score."""

    compares_versions: bool = False
    """For a comparator: whether each pair is a record and what may be its earlier version."""

    @property
    def records(self) -> Stored:
        """`record`, `source`, `id`, `line`, and `cells`: a struct of the evidence columns.

        Its `lot` is a hash of those cells, by which samples are drawn.
        """
        return self._input("records", Saved).rows

    @property
    def tokens(self) -> Stored:
        """`record`, `column`, `text`, `frequency`: a row for each token, in order."""
        return self._input("tokens", Saved).rows

    @property
    def vocabulary(self) -> Stored:
        """The `frequency` of each token, by the `hash` of its text."""
        return self._input("tokens", CountedTokens).vocabulary

    @property
    def prepared(self) -> Stored:
        """What the comparator's `prepare` gave, by `record`."""
        return self._input("prepared", Saved).rows

    @property
    def indexed(self) -> Stored:
        """What the blocker's `index` gave."""
        return self._input("indexed", Saved).rows

    @property
    def candidates(self) -> Stored:
        """`left`, `right`: each pair once, the lesser record first."""
        return self._input("candidates", Saved).rows

    @property
    def scores(self) -> Stored:
        """`left`, `right`, `score`."""
        return self._input("scores", Saved).rows

    @property
    def closed(self) -> Stored:
        """`record`, `cluster`: this round's clusters, which are to be judged."""
        return self._input("closed", Saved).rows

    @property
    def clusters(self) -> Stored:
        """`record`, `cluster`, `settled`, `size`: the clusters after the last round."""
        return self._input("clusters", Saved).rows

    @property
    def examples(self) -> Stored:
        """For a learner: `same`, `score` and the features of some pairs, as `Learner` describes."""
        return self._input("examples", Saved).rows

    @property
    def members(self) -> Stored:
        """Every `record`, with `source`, `cells`, `confidence`, and its final `cluster`.

        A part has whole clusters in turn, and each row its cluster's `size` and `certainty`.
        """
        return self._input("members", Saved).rows

    @property
    def scope(self) -> Stored | None:
        """Each `record` that is worked on, if only some are, as during `--add`."""
        return self._input("scope", Saved).rows if "scope" in self.inputs else None

    @property
    def size(self) -> int:
        """The number of records."""
        return self.records.size

    @property
    def columns(self) -> list[str]:
        """The names of the evidence columns."""
        return list(self.table.columns)

    @property
    def tokens_by_column(self) -> dict[str, int]:
        """How many tokens each column has, if it has any."""
        return dict(self._input("tokens", CountedTokens).by_column)

    @property
    def used_columns(self) -> list[str]:
        """The evidence columns in which the tokenizer found anything."""
        counts, tokenized_as = self.tokens_by_column, self.tokenized_as
        return [name for name in self.columns if tokenized_as.get(name, name) in counts]

    @property
    def tokenized_as(self) -> dict[str, str]:
        """Maps a part of a whole or of a date to the column that has its tokens."""
        years = {name: names[0] for names in self.understanding.dates for name in names}
        return self.wholes | years

    @property
    def wholes(self) -> dict[str, str]:
        """Maps a column to another file's column that contains it, such as `first` to `name`."""
        return dict(self.table.wholes)

    @property
    def entity(self) -> str:
        """What the records describe, such as `person`."""
        return self.understanding.entity

    @property
    def entity_overruled(self) -> bool:
        """Whether the user has asked for another entity than the one that the columns suggest."""
        return self.understanding.entity_overruled

    @property
    def roles(self) -> dict[str, str]:
        """The name of each evidence column's role."""
        return dict(self.understanding.roles)

    @property
    def habits(self) -> dict[str, dict[str, Any]]:
        """How each evidence column writes its values."""
        return dict(self.understanding.habits)

    def sample(self, wanted: int) -> pl.Series:
        """Return the numbers of `wanted` records, or of 5,000 at most, in the order of drawing.

        They are chosen by content, so that adding a record changes one of them at most.
        """
        chosen = self.table.sample[:wanted]
        return pl.Series("record", chosen, pl.UInt32)

    @property
    def header(self) -> dict[str, tuple[str, str]]:
        """All of the user's columns, each with the column and field of `records` that hold it."""
        return dict(self.table.header)

    @property
    def has_several_sources(self) -> bool:
        return self.table.has_several_sources

    def column(self, name: str) -> str:
        """Return the evidence column that any of the files calls `name`, or raise `Mistake`."""
        found = name if name in self.columns else self.table.aliases.get(name)
        if found not in self.columns:
            raise Mistake(f"There is no column {name!r} to use. {suggest(name, self.columns)}")
        return str(found)

    def check_columns(self, names: Iterable[str]) -> None:
        """Refuse a setting that does not name evidence columns as the results do."""
        for name in names:
            if (found := self.column(name)) != name:
                raise Mistake(f"The column {name!r} was matched with {found!r}. Use that name.")

    def sources(self) -> dict[str, int]:
        """How many records each source has. A whole run numbers the records in this order."""
        counts = self.records.select("source").map(
            lambda part: part["source"].rle().struct.unnest()
        )
        totals = self.collect(counts).group_by("value", maintain_order=True).sum()
        return dict(totals.rows())

    @property
    def table(self) -> InputTable:
        return self._input("records", InputTable)

    @property
    def understanding(self) -> Understanding:
        return self._input("roles", Understanding)

    @property
    def parts(self) -> int:
        return self.fixed_parts or self.parts_for_records((self.scope or self.records).size)

    def parts_for_records(self, count: int) -> int:
        """How many parts suit the work on so many records, which are scattered among the rest."""
        share = min(1, COST_OF_SCATTERING * count / self.size) if self.size else 1
        return self.parts_for(int(share * self.table.input_bytes))

    def index(self, *rows: Rows, key: str = "record", end: int | None = None) -> Stored:
        """Save the rows together, in order of a column of record numbers, for direct look-ups."""
        return self.save(self.in_ranges(*rows, key=key, end=end), key)

    def save_keys(
        self, key: str, *rows: Rows, end: int | None = None, parts: int | None = None
    ) -> Stored:
        """Save the distinct values of the rows' one column, for `has` to look up."""
        in_order = self.in_ranges(*rows, key=key, end=end, parts=parts)
        return self.save(in_order.map(pl.DataFrame.unique), key)

    def in_ranges(
        self, *rows: Rows, key: str = "record", end: int | None = None, parts: int | None = None
    ) -> Rows:
        """Return the rows that `index` saves."""
        sides = (one.by_range(key, end or self.size) for one in rows)
        return self.group(lambda *tables: pl.concat(tables), *sides, parts=parts)

    def with_rows(self, **data_sets: Stored) -> Self:
        """Return a copy with other rows for some data sets, as in `with_rows(candidates=few)`."""
        inputs = dict(self.inputs)
        for name, rows in data_sets.items():
            old = inputs.get(name)
            inputs[name] = replace(old, rows=rows) if isinstance(old, Saved) else Saved(rows)
        return replace(self, inputs=inputs)

    def _input(self, name: str, kind: type[T]) -> T:
        if not isinstance(found := self.inputs.get(name), kind):
            raise LookupError(f"there are no {name} at this point of the run")
        return found
