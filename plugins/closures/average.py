"""Average-link clustering, in which a single false link cannot merge two large clusters."""

import numpy as np
import polars as pl
from pydantic import Field

from pipeline.api import TOLERANCE, Closure, Clusters, Settings, Table


class AverageSettings(Settings):
    expected_pairs: float = Field(default=3.0, gt=0)
    """Scored pairs expected for each record of the smaller cluster. Missing ones count as 0."""


class AverageLink(Closure):
    """Merges two clusters while the mean score between them reaches the threshold."""

    name = "average"
    settings: AverageSettings

    def refine(self, components: Clusters) -> Table:
        from .merging import NONE, average_link

        members = components.table["record"]
        pairs = components.pairs
        numbered = members.to_frame().with_row_index()
        left, right = (
            pairs.select(record=end).join(numbered, "record", maintain_order="left")["index"]
            for end in ("left", "right")
        )
        rivals = np.full(len(members), NONE)
        cannot_link = components.rivals
        rivals[members.search_sorted(cannot_link["record"])] = cannot_link["rival"].rank("dense")
        labels = average_link(
            left.to_numpy(),
            right.to_numpy(),
            pairs["score"].to_numpy(),
            rivals,
            components.threshold - TOLERANCE,
            self.settings.expected_pairs,
        )
        return Table({"record": members, "cluster": pl.Series(labels, dtype=pl.UInt32)})
