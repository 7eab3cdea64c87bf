"""Runs the real phases on an invented table, and keeps what the networks were shown."""

import csv
import json
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dwm_comparators.calibrated.features.table_model import MAX_FIELDS, TableModel
from dwm_comparators.calibrated.plugin import Calibrated
from dwm_comparators.calibrated.scoring.network import Network
from dwm_plugins.blockers.neighbours.plugin import Neighbours
from dwm_plugins.closures.average import AverageLink
from dwm_plugins.judges.doubt import DoubtJudge
from dwm_plugins.roles.bookkeeping import Other
from dwm_tokenizers.universal import Universal
from pipeline.api import Array, Plugin, Table
from pipeline.engines.local import LocalEngine
from pipeline.files.sources import find_sources
from pipeline.flow.stored import forget_shards
from pipeline.flow.work import Outcome, Work
from pipeline.phases import block, clusters, compare, read, tokens, understand
from pipeline.settings import RunSettings
from pipeline.storage.place import Place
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


class _Watched(Calibrated):
    def __init__(self, witnesses: list[_Witness], few_pairs: int) -> None:
        super().__init__()
        self.witnesses, self.few_pairs = witnesses, few_pairs

    def network(self, round: int) -> Any:
        return self.witnesses[round - 1]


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
    inputs: dict[str, Outcome] = {}

    def work(round: int = 1) -> Work:
        return Work(
            LocalEngine(2**32),
            Place.of(folder),
            inputs,
            round,
            1,
            clean_sources=table.clean_sources,
        )

    def fitted(plugin: Plugin, round: int = 1) -> Any:
        plugin.model = json.loads(json.dumps(plugin.fit(work(round))))
        return plugin

    settings = RunSettings(source_column="from", delimiter=",", header=True)
    inputs["records"] = read.read(work(), find_sources([str(folder / "table.csv")]), settings)
    # The networks decide where roles cannot, so they learn with none.
    inputs["roles"] = understand.understand(work(), [Other()])
    inputs["tokens"] = tokens.tokenize(work(), fitted(Universal()))
    inputs["tokens"] = tokens.count(work())
    inputs["candidates"] = block.block(work(), Neighbours())
    inputs["prepared"] = compare.prepare(work(), Calibrated())
    for round in range(1, len(witnesses) + 1):
        if round > 1:
            inputs["closed"] = clusters.close(work(round - 1), AverageLink(), threshold)
            inputs["clusters"] = clusters.judge(work(round - 1), DoubtJudge())
        # Some first rounds take the shortcuts of a large table, so that what those leave is known.
        few_pairs = 0 if shortcuts and round == 1 else sys.maxsize
        comparator = _Watched(witnesses, few_pairs)
        if len(table.rows) % 4 == 0:  # a large table's sample may miss what is rare in it
            comparator.sampled_records = max(100, len(table.rows) // 4)
        inputs["scores"] = compare.compare(work(round), fitted(comparator, round))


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
