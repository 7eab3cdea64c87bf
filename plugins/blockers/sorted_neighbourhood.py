"""Sorting the records in several ways, and comparing each with those that follow it."""

import numpy as np
import polars as pl
from pydantic import Field

from pipeline.api import (
    Array,
    Blocker,
    Rows,
    Settings,
    Stored,
    Table,
    Work,
    cells_of,
    folded,
    in_sample,
    indices,
    is_filler,
    runs,
)

SAMPLE = 5_000


class WindowSettings(Settings):
    passes: list[list[str] | str] = Field(default=[])
    """For each pass, the column or columns to sort by. By default, a pass for each column."""

    window: int = Field(default=20, ge=2, le=10_000)
    """A record is compared with those that follow it in a window of this size."""

    largest_window: int = Field(default=0, ge=0, le=10_000)
    """The window grows up to this size while the first column of the pass stays the same."""


class SortedNeighbourhood(Blocker):
    """Sorts the records by some columns, and slides a fixed or a growing window over them."""

    name = "sorted-neighbourhood"
    settings: WindowSettings

    def candidates(self, work: Work) -> Rows:
        passes = [
            [one] if isinstance(one, str) else one for one in self.settings.passes or work.columns
        ]
        work.check_columns(column for one in passes for column in one)
        passes = [one for one in passes if one]

        def keys(records: Table) -> Table:
            """Return a sort key for each record and pass. Its prefix keeps the passes apart."""
            cells = cells_of(records)
            texts = {name: _sortable(cells[name]) for one in passes for name in one}
            tables = [
                records.select(
                    "record",
                    pass_number=pl.lit(number, pl.UInt16),
                    lead=texts[columns[0]].hash(),
                    key=pl.concat_str(
                        pl.lit(f"{number:05}"),
                        *map(texts.get, columns),
                        pl.col("record").cast(pl.String).str.zfill(10),
                        separator="\0",
                    ),
                ).filter(texts[columns[0]] != "")
                for number, columns in enumerate(passes)
            ]
            return pl.concat(tables)

        records = work.records.select("cells")
        chosen = in_sample(pl.col("record"), SAMPLE, work.size)
        sample = work.collect(records.map(lambda part: keys(part.filter(chosen))))["key"]
        side = records.map(keys).by_sample(pl.col("key"), sample)
        ordered = work.save(work.group(lambda part: part.sort("key").drop("key"), side)).numbered(
            "position"
        )
        return ordered.map(lambda part: self._windows(part, ordered))

    def _windows(self, part: Table, ordered: Stored) -> Table:
        """Return the pairs of the windows that start in this part. They may end in a later one."""
        window = self.settings.window
        widest = max(window, self.settings.largest_window)
        following = part["position"].to_numpy().max(initial=0) + 1
        ahead = ordered.find(pl.int_range(widest, dtype=pl.UInt32, eager=True) + following)
        rows = pl.concat([part, ahead])
        at = np.arange(part.height)

        def end_of_run(*columns: str) -> Array:
            borders = runs(*(rows[name].to_numpy() for name in columns))
            return borders[np.searchsorted(borders, at, "right")]

        grown = np.minimum(end_of_run("pass_number", "lead"), at + widest)
        ends = np.minimum(np.maximum(at + window, grown), end_of_run("pass_number"))
        record = rows["record"].to_numpy()
        return Table(
            {"left": record[at].repeat(ends - at - 1), "right": record[indices(at + 1, ends)]}
        )


def _sortable(cells: pl.Series) -> pl.Series:
    text = pl.when(~is_filler(pl.first())).then(folded(pl.first()).str.replace_all(r"\W", ""))
    return cells.to_frame().select(text.fill_null("")).to_series()
