"""Measure what answers teach, and how well they measure precision, with the truth as the steward.

    python benchmarks/teaching.py rounds|wrong|binding|intervals... --sets SETS [--only NAME...]

SETS holds the public sets, laid out as docs/accuracy.md says. `rounds` answers five workbooks of 20
questions, `wrong` gets one answer in ten wrong, and `binding` has no learner. `intervals` answers
100 sampled pairs, in several trials with other random numbers.
"""

import argparse
import csv
import random
import statistics
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from unittest import mock

import polars as pl

from pipeline.flow.cache import forget_shards
from pipeline.graph.control import matched
from pipeline.graph.declarations import Graph
from pipeline.graph.runner import follow, run_in_process
from pipeline.phases.learning import sampling
from pipeline.planning.plan import Plan, make_plan

ROUNDS, QUESTIONS, SAMPLED_ANSWERS, TRIALS = 5, 20, 100, 4
VARIANTS = {"rounds": ({}, 0.0), "wrong": ({}, 0.1), "binding": ({"learner": None}, 0.0)}


@dataclass(frozen=True, eq=False)
class Answered(Graph):
    """A graph that is given its verdicts as pairs of records, with no workbook in between."""

    answers: dict[tuple[int, int], bool] = field(default_factory=dict)

    @cached_property
    def decisions(self) -> list[tuple[int, int, bool]]:
        return sorted((*pair, same) for pair, same in self.answers.items())


class Steward:
    def __init__(self, folder: Path, flags: str, out: str) -> None:
        self.settings = {"data": str(folder / "records.csv"), "out": out, "review_pairs": QUESTIONS}
        if "--source-column" in flags:
            self.settings |= {"source_column": "source", "clean_sources": "--clean" in flags}
        ids = pl.concat(run_in_process(Graph(self.plan()).read).rows.tables()).select("id")
        truth = pl.read_csv(folder / "truth.csv", infer_schema=False)
        self.truth = ids.join(truth, on="id", how="left", maintain_order="left")["entity"]

    def plan(self, *changes: dict) -> Plan:
        return make_plan(self.settings, *changes)

    def run(self, answers: dict, *changes: dict) -> Graph:
        return follow(matched(Answered(self.plan(*changes), answers=dict(answers)), self.plan))

    def answer(self, pairs: pl.DataFrame) -> dict[tuple[int, int], bool]:
        return {(a, b): self.truth[a] == self.truth[b] for a, b in pairs["left", "right"].rows()}

    def scores(self, graph: Graph) -> tuple[float, float]:
        """Return pairwise precision and F1."""
        found = pl.concat(run_in_process(graph.final_clusters).rows.tables()).filter("settled")
        found = found.with_columns(entity=self.truth.gather(found["record"]))
        right, linked = _pairs(found, "cluster", "entity"), _pairs(found, "cluster")
        return right / max(linked, 1), 2 * right / (
            linked + _pairs(self.truth.to_frame(), "entity")
        )

    def curve(self, changes: dict, wrong: float) -> list[float]:
        answers, chance, curve = {}, random.Random(1), []
        for finished in range(ROUNDS + 1):
            graph = self.run(answers, changes)
            curve.append(self.scores(graph)[1])
            if finished < ROUNDS:
                asked = self.answer(pl.concat(run_in_process(graph.review).rows.tables()))
                answers |= {pair: same ^ (chance.random() < wrong) for pair, same in asked.items()}
        return curve

    def interval(self, trial: int) -> tuple[bool, float]:
        """Return whether the interval holds the result's true precision, and its width."""
        with mock.patch.object(sampling, "SEED", trial):
            graph = self.run({})
            graph.estimate.checkpoint.folder.remove()
            sample = pl.concat(run_in_process(graph.estimate).rows.tables()).filter("together")
            graph = self.run(self.answer(sample.head(SAMPLED_ANSWERS)))
            graph.estimate.checkpoint.folder.remove()
            found = run_in_process(graph.estimate).precision
        if found is None:
            return False, 1.0
        return found.low <= self.scores(graph)[0] <= found.high, found.width


def _pairs(table: pl.DataFrame, *alike: str) -> int:
    sizes = table.group_by(alike).len()["len"].cast(pl.Int64)
    return (sizes * (sizes - 1) // 2).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=[*VARIANTS, "intervals"])
    parser.add_argument("--sets", type=Path, required=True)
    parser.add_argument("--only", nargs="*")
    options = parser.parse_args()
    with (options.sets / "peers.tsv").open() as file:
        flags = {row["set"]: row["flags"] for row in csv.DictReader(file, delimiter="\t")}
    results: dict[str, list] = {name: [] for name in options.names}
    for name in options.only or flags:
        with tempfile.TemporaryDirectory() as out:
            steward = Steward(options.sets / name, flags[name], out)
            for variant, found in results.items():
                if variant == "intervals":
                    found += (trials := list(map(steward.interval, range(1, TRIALS + 1))))
                    figures = [f"{holds}:{width:.3f}" for holds, width in trials]
                else:
                    found.append(steward.curve(*VARIANTS[variant]))
                    figures = [f"{f1:.3f}" for f1 in found[-1]]
                print(f"{name:20}{variant:10}", *figures, flush=True)
            forget_shards()

    for variant, found in results.items():
        if variant == "intervals":
            held, widths = zip(*found, strict=True)
            print(f"{sum(held)} of {len(held)} hold; median width {statistics.median(widths):.3f}")
        else:
            before, after = (statistics.mean(curve[at] for curve in found) for at in (0, -1))
            harmed = sum(min(curve) < curve[0] - 0.01 for curve in found)
            share = (after - before) / (1 - before)
            print(
                f"{variant}: {before:.3f} to {after:.3f}, {share:.0%} of the error; {harmed} harmed"
            )


if __name__ == "__main__":
    main()
