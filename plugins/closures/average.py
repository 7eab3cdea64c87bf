"""Average-link clustering, in which a single false link cannot merge two large clusters."""

import numpy as np
import polars as pl
from pydantic import Field

from pipeline.api import TOLERANCE, Closure, Clusters, Settings, Table

from .merging import NONE, average_link


class AverageSettings(Settings):
    expected_pairs: float = Field(default=3.0, gt=0)
    """Scored pairs expected for each record of the smaller cluster. Missing ones count as 0."""


class AverageLink(Closure):
    """Merges two clusters while the mean score between them reaches the threshold."""

    name = "average"
    settings: AverageSettings

    def refine(self, components: Clusters) -> Table:
        members = components.table["record"]
        pairs = components.pairs
        left, right = (np.searchsorted(members.to_numpy(), pairs[end]) for end in ("left", "right"))
        rivals = np.full(len(members), NONE)
        cannot_link = components.rivals
        rivals[members.search_sorted(cannot_link["record"])] = cannot_link["rival"].rank("dense")
        labels = average_link(
            left,
            right,
            pairs["score"].to_numpy(),
            rivals,
            components.threshold - TOLERANCE,
            self.settings.expected_pairs,
        )
        return Table({"record": members, "cluster": pl.Series(labels, dtype=pl.UInt32)})
