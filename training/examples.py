"""Runs the real phases on an invented table, and keeps what the networks were shown."""

import csv
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dwm_comparators.calibrated.features.table_model import MAX_FIELDS, TableModel
from dwm_comparators.calibrated.plugin import Calibrated
from dwm_comparators.calibrated.scoring.network import Network
from dwm_plugins.roles.bookkeeping import Other
from pipeline.api import Array, Table, Work
from pipeline.flow.cache import forget_shards
from pipeline.graph.declarations import Graph
from pipeline.graph.runner import run_in_process
from pipeline.planning.plan import make_plan
from training.tables import Invented, invent

PAIRS_FROM_A_TABLE = 512
Examples = dict[str, Array]


@dataclass
class _Witness:
    """Stands in for a network. Without one behind it, it leaves the scores as they were."""

    network: Network | None
    seen: list[tuple[Table, Array, Array, Array]] = field(default_factory=list)
    profile: TableModel | None = None

    def probabilities(
        self, pairs: Table, evidence: Array, context: Array, profile: TableModel
    ) -> Array:
        scores = pairs["prescore"].to_numpy().astype(float)
        if self.network:
            scores = self.network.probabilities(pairs, evidence, context, profile)
        self.seen.append((pairs, evidence.astype(np.float16), context, scores))
        self.profile = profile
        return scores


def _watched(table: Invented, witnesses: list[_Witness], shortcuts: bool) -> Calibrated:
    """Return the default comparator, with the witnesses in place of its networks."""

    class Watched(Calibrated):
        def fit(self, work: Work) -> Any:
            # Some first rounds take a large table's shortcuts, so that what those leave is known.
            self.few_pairs = 0 if shortcuts and work.round == 1 else sys.maxsize
            if len(table.rows) % 4 == 0:  # A large table's sample may miss what is rare in it.
                self.sampled_records = max(100, len(table.rows) // 4)
            return super().fit(work)

        def network(self, round: int) -> Any:
            return witnesses[round - 1]

    return Watched()


def examples(seed: int, first: Network | None) -> list[Examples | None]:
    """For the first round and, once there is a network for that, for the second."""
    table = invent(seed)
    witnesses = [_Witness(first), *([_Witness(None)] if first else [])]
    # Some second rounds start from clusters that are too bold or too shy, and learn to mend them.
    threshold = [0.4, 0.4, 0.1, 0.7, 0.92][seed % 5]
    with tempfile.TemporaryDirectory() as folder:
        _run(table, Path(folder), witnesses, threshold, shortcuts=bool(first) and seed % 3 == 0)
        forget_shards()
    return [_sample(witness, table, np.random.default_rng(seed)) for witness in witnesses]


def _run(
    table: Invented, folder: Path, witnesses: list[_Witness], threshold: float, shortcuts: bool
) -> None:
    with (folder / "table.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [
            [f"{n:06}", source, *row]
            for n, (source, row) in enumerate(zip(table.sources, table.rows, strict=True))
        ]
        csv.writer(file).writerows([["id", "from", *range(len(table.rows[0]))], *rows])
    files = {"data": str(folder / "table.csv"), "out": str(folder)}
    layout = {"source_column": "from", "delimiter": ",", "header": True, "parts": 1}
    plan = make_plan(files, layout, {"clean_sources": table.clean_sources, "threshold": threshold})
    # The networks decide where roles cannot, so they learn with none.
    graph = Graph(plan.using(_watched(table, witnesses, shortcuts)), roles=[Other()])
    run_in_process(graph.next_round.compare if len(witnesses) > 1 else graph.compare)


def _sample(witness: _Witness, table: Invented, chance: np.random.Generator) -> Examples | None:
    """Mostly the hard pairs, with weights that undo that and give each table a like say."""
    if witness.profile is None:
        return None
    pairs, evidence, context, scores = zip(*witness.seen, strict=True)
    # Records are numbered in order of source, and then of id.
    entities = np.array(table.entities)[np.argsort(table.sources, kind="stable")]
    left, right, similarity = (
        np.concatenate([one[c] for one in pairs]) for c in ("left", "right", "similarity")
    )
    same = entities[left] == entities[right]
    appeal = similarity**3 + np.abs(np.concatenate(scores) - same) + 0.1 * same + 0.01
    appeal /= appeal.sum()
    chosen = chance.choice(len(same), PAIRS_FROM_A_TABLE, p=appeal)

    true_pairs = sum(size * min(size - 1, 12) / 2 for size in np.bincount(entities))
    say = 1 / (true_pairs + 0.05 * len(entities) + 15)
    spare = (0, MAX_FIELDS - len(witness.profile.fields))
    return {
        "field_features": np.pad(witness.profile.field_features, [spare, (0, 0)]),
        "typical": np.pad(witness.profile.typical, [(0, 0), spare, (0, 0)]),
        "pair_features": np.pad(np.concatenate(evidence)[chosen], [(0, 0), spare, (0, 0)]),
        "context": np.concatenate(context)[chosen].astype(np.float16),
        "same": same[chosen].astype(np.float32),
        "weight": (say / appeal[chosen] / 4).astype(np.float32),
    }
