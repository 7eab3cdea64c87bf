"""Average-link clustering, in which a single false link cannot merge two large clusters."""

import numpy as np
import polars as pl
from pydantic import Field

from pipeline.api import TOLERANCE, Closure, Clusters, Settings, Table, distinct, places

from .merging import NONE, average_link


class AverageSettings(Settings):
    expected_pairs: float = Field(default=3.0, gt=0)
    """Scored pairs expected for each record of the smaller cluster. Missing ones count as 0."""


class AverageLink(Closure):
    """Merges two clusters while the mean score between them reaches the threshold."""

    name = "average"
    settings: AverageSettings

    def refine(self, components: Clusters) -> Table:
        members, pairs = components.table["record"], components.pairs
        left, right = (places(members, pairs[end]) for end in ("left", "right"))
        scores, least = pairs["score"].to_numpy(), components.threshold - TOLERANCE
        rivals = np.full(len(members), NONE)
        cannot_link = components.rivals
        rivals[places(members, cannot_link["record"])] = cannot_link["rival"].rank("dense")

        # Most components have a link between any two of their records, and so stay whole.
        _, component = distinct(components.table["cluster"].to_numpy())
        sizes = np.bincount(component)
        links = np.bincount(component[left], scores > components.threshold, len(sizes))
        has_rivals = np.bincount(component, rivals != NONE) > 0
        stays_whole = ((2 * links == sizes * (sizes - 1)) & ~has_rivals)[component]
        rows = np.flatnonzero(~stays_whole[left])
        expected = self.settings.expected_pairs
        labels = average_link(left[rows], right[rows], scores[rows], rivals, least, expected)
        labels = np.where(stays_whole, len(members) + component, labels)
        return Table({"record": members, "cluster": pl.Series(labels, dtype=pl.UInt32)})
