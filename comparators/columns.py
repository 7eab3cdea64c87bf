"""A comparator in which the user gives each column a similarity measure and a weight."""

from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field, field_validator
from pydantic_core import SchemaError, SchemaValidator, core_schema

from pipeline.api import (
    TOLERANCE,
    Array,
    Comparator,
    Match,
    Pairs,
    Rows,
    Settings,
    Stored,
    Table,
    Token,
    Work,
    cells_of,
    folded,
    is_filler,
)

PAIRS_IN_A_BATCH = 200_000
EXACT = ("id", "exact")


class ColumnRule(Settings):
    measure: Literal["id", "exact", "jaro-winkler", "levenshtein", "overlap", "dice"] = (
        "jaro-winkler"
    )
    weight: float = Field(default=1, gt=0)
    artificial: str | None = None  # a pattern for placeholder values, which count as missing

    @field_validator("artificial")
    @classmethod
    def _is_a_pattern(cls, pattern: str | None) -> str | None:
        try:
            SchemaValidator(core_schema.str_schema(pattern=pattern))  # the same syntax as Polars'
        except SchemaError:
            raise ValueError("it is no regular expression") from None
        return pattern


class ColumnSettings(Settings):
    columns: dict[str, ColumnRule] = Field(default={})
    """Each column's `measure`, `weight` and `artificial` pattern. By default, all are alike."""

    review_from: float = Field(default=0.6, ge=0, le=1)
    """Pairs under this are dropped. Those from here up to the threshold go to review."""

    least_weight: float = Field(default=0.3, ge=0, le=1)
    """A pair is dropped if less than this share of the weight is filled in both records."""


class WeightedColumns(Comparator):
    """The weighted mean of each column's similarity, skipping missing values and artificial ids."""

    name = "weighted-columns"
    settings: ColumnSettings

    def doubtful(self, threshold: float) -> tuple[float, float]:
        return self.settings.review_from - TOLERANCE, threshold - TOLERANCE

    def prepare(self, work: Work) -> Rows:
        work.check_columns(self.settings.columns)
        return work.records.select("cells").map(self._prepared)

    def compare(self, work: Work) -> Rows:
        prepared = work.prepared
        columns = list(self._columns(work.columns).values())

        def score(part: Table) -> Table:
            batches = list(part["left", "right"].iter_slices(PAIRS_IN_A_BATCH)) or [part]
            return pl.concat(self._scored(batch, prepared, columns) for batch in batches)

        return work.candidates.map(score)

    def align(self, pair: Pairs) -> list[Match]:
        values = self._prepared(pair.records)
        matches = []
        cells = cells_of(pair.records)
        for number, (name, column) in enumerate(self._columns(list(cells)).items()):
            left, right = (Token(text) for text in cells[name])
            left.column = right.column = name
            both = values[str(number)]
            credit = 0 if both.has_nulls() else _similarity(column, both[:1], both[1:])[0]
            matches.append(Match(left, right, 0 if both.has_nulls() else column.weight, credit))
        return matches

    def _columns(self, names: list[str]) -> dict[str, ColumnRule]:
        """Return the columns' rules with the cheap ones first, since those rule most pairs out."""
        columns = self.settings.columns or dict.fromkeys(sorted(names), ColumnRule())
        return dict(
            sorted(
                columns.items(),
                key=lambda item: (item[1].measure not in EXACT, -item[1].weight, item[0]),
            )
        )

    def _prepared(self, records: Table) -> Table:
        cells = cells_of(records)
        columns = self._columns(list(cells)).items()
        values = (
            cells[name].to_frame().select(_value(column)).to_series() for name, column in columns
        )
        return records.select("record", *(one.alias(str(n)) for n, one in enumerate(values)))

    def _scored(self, pairs: Table, prepared: Stored, columns: list[ColumnRule]) -> Table:
        """Score the pairs column by column, dropping each once it cannot reach `review_from`."""
        total = remaining = sum(column.weight for column in columns)
        pairs = pairs.select("left", "right", earned=0.0, possible=0.0)
        for number, column in enumerate(columns):
            left, right = (prepared.get(str(number), pairs[end]) for end in ("left", "right"))
            both = left.is_not_null() & right.is_not_null()
            similarity = np.zeros(pairs.height)
            similarity[both.to_numpy()] = _similarity(column, left.filter(both), right.filter(both))
            remaining -= column.weight
            pairs = pairs.with_columns(
                earned=pairs["earned"] + column.weight * pl.Series(similarity),
                possible=pairs["possible"] + column.weight * both.cast(pl.Float64),
            )
            at_best = (pl.col("earned") + remaining) / (pl.col("possible") + remaining + TOLERANCE)
            pairs = pairs.filter(at_best >= self.settings.review_from - 2 * TOLERANCE)
        enough = pl.col("possible") >= max(self.settings.least_weight * total, TOLERANCE)
        return pairs.filter(enough).select(
            "left", "right", score=pl.col("earned") / pl.col("possible")
        )


def _value(column: ColumnRule) -> pl.Expr:
    """Return a cell's normalised value, or null if it is missing. Exact measures get a hash."""
    text = pl.first().str.strip_chars()
    words = folded(text).str.extract_all(r"\w+").list
    missing = is_filler(text) | (words.len() == 0)
    if column.artificial:
        missing |= text.str.contains(f"^(?:{column.artificial})$")
    if column.measure == "id":  # a repeated digit, such as 99999, is a placeholder too
        missing |= words.join("").str.contains(
            rf"^({'|'.join(f'{digit}+' for digit in range(10))})$"
        ) & (text.str.len_chars() > 4)
    value = words.join("").hash() if column.measure in EXACT else words.join(" ")
    return pl.when(~missing).then(value)


def _similarity(column: ColumnRule, left: pl.Series, right: pl.Series) -> Array:
    from rapidfuzz import process
    from rapidfuzz.distance import JaroWinkler, Levenshtein

    if column.measure in EXACT:
        return (left == right).to_numpy()
    if column.measure in ("overlap", "dice"):
        one, other = (texts.str.split(" ").list.unique() for texts in (left, right))
        sizes = np.stack([one.list.len().to_numpy(), other.list.len().to_numpy()])
        whole = sizes.min(axis=0) if column.measure == "overlap" else sizes.mean(axis=0)
        return np.asarray(one.list.set_intersection(other).list.len().to_numpy() / whole)
    scorer = JaroWinkler if column.measure == "jaro-winkler" else Levenshtein
    similarities = process.cpdist(
        left.to_list(), right.to_list(), scorer=scorer.normalized_similarity, dtype=np.float64
    )
    return np.asarray(similarities)
