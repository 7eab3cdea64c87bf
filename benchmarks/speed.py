"""Time the default method on invented customers, alone and beside Splink.

    python benchmarks/speed.py [NAME...] [--tables FOLDER] [--sets SETS] [--shrink N]

With no names, every benchmark runs. `splink` needs the `benchmarks` extra, and `sets` needs --sets.
"""

import argparse
import csv
import filecmp
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import openpyxl
from customers import SPEED_COLUMNS, save, save_speed_table, truth_of, with_few_duplicates
from listings import save_listings
from measuring import LUIGI, Usage, measure
from shapes import SHAPES, Rows, chain

HERE = Path(__file__).resolve().parent
MILLION = 1_000_000
RUNS, ANSWERS = 3, 20
SPLINK_THRESHOLDS = (0.5, 0.9, 0.99, 0.999)
CHAINING = ["--comparator", "cosine", "--threshold", "0.8", "--closure", "transitive"]
SETS = {"historical_50k": [], "musicbrainz_20k": ["--source-column", "source", "--clean-sources"]}


class Bench:
    """Each public method is one benchmark, and prints its figures."""

    def __init__(self, folder: Path, tables: Path, public_sets: Path | None, shrink: int) -> None:
        self.folder, self.out = folder, folder / "out"
        self.tables, self.public_sets, self.shrink = tables, public_sets, shrink
        self._link(self._customers(1_000), task="Wash")  # so that no timed run reads cold files

    def small(self) -> None:
        walls = [self._link(self._customers(1_000)).wall for _ in range(5)]
        print(f"{self._records()}: {statistics.median(walls):.1f} s")

    def splink(self) -> None:
        for size in (100_000, MILLION):
            threshold = self._best_splink_threshold(self._customers(size, seed=2))
            data, ours, theirs = self._customers(size), [], []
            for _ in range(RUNS):  # in turn, so that a slow minute costs both tools
                ours.append(self._link(data))
                theirs.append(self._splink(data, threshold))
            print(f"{self._records()}, as the median of {RUNS} runs:")
            for name, runs, links in (
                ("Link", ours, self.out / "links.csv"),
                (f"Splink at {threshold}", theirs, self.folder / "splink.csv"),
            ):
                print(f"  {name}: {_medians(runs)}, {_listed(_scores(links, data))}")

    def phases(self) -> None:
        data = self._customers(MILLION)
        wall, seconds = self._link(data).wall, Counter[str]()
        for phase in self._summary()["phases"]:
            seconds[phase["phase"]] += phase["seconds"]
        seconds["start and finish"] = wall - seconds.total()
        print(f"{wall:.1f} s:", ", ".join(f"{name} {s / wall:.0%}" for name, s in seconds.items()))
        stored = sum(file.stat().st_size for file in self.out.glob(".work/**/*.arrow"))
        print(
            f"checkpoints: {stored / self._summary()['records']:,.0f} B a record,",
            f"{stored / data.stat().st_size:.1f} times the input",
        )

    def wash(self) -> None:
        data, ratios = self._customers(MILLION), []
        for _ in range(RUNS):
            link, wash = (self._link(data, task=task).wall for task in ("Link", "Wash"))
            print(f"Link {link:.1f} s, Wash {wash:.1f} s")
            ratios.append(wash / link)
        print(f"Wash takes {statistics.median(ratios):.2f} times as long, as the median")

    def answers(self) -> None:
        data, walls = self._customers(100_000), []
        with truth_of(data).open(newline="") as file:
            truth = dict(csv.reader(file))
        taught = ["--verdicts", "verdicts.csv"]
        for _ in range(RUNS + 2):
            first = self._link(data, task="Wash").wall
            _answer(self.out / "review.xlsx", truth, self.folder / "verdicts.csv")
            again = [*LUIGI, "Wash", "--data", str(data), "--out", "out", *taught]
            rerun = measure(again, self.folder).wall
            walls.append((first, rerun, self._link(data, *taught, task="Wash").wall))
        first, rerun, whole = map(statistics.median, zip(*walls, strict=True))
        print(
            f"{self._records()}: a first Wash {first:.1f} s, and again with answers {rerun:.1f} s,",
            f"or {rerun / whole:.0%} of the {whole:.1f} s of a whole Wash with those answers",
        )

    def sets(self) -> None:
        if not self.public_sets:
            print("The public sets are left out, since --sets is not given.")
            return
        for name, flags in SETS.items():
            wall = self._link(self.public_sets / name / "records.csv", *flags).wall
            print(
                f"{name}: {wall:.1f} s, {self._summary()['records'] / wall:,.0f} records a second"
            )

    def cores(self) -> None:
        data, (first, second, *_) = self._customers(MILLION), sorted(os.sched_getaffinity(0))
        one, two = (
            self._link(data, before=["taskset", "-c", cores]).wall
            for cores in (f"{first}", f"{first},{second}")
        )
        print(f"one core {one:.1f} s, two {two:.1f} s: {one / two:.2f} times as fast")

    def shapes(self) -> None:
        # The default method sees no duplicates in the chain, so it is also closed by another.
        for shape, *flags in [*([shape] for shape in SHAPES), [chain, *CHAINING]]:
            size = max(SHAPES[shape] // self.shrink, 100)
            less, more = (
                self._link(self._saved(shape(rows)), *flags).wall for rows in (size // 10, size)
            )
            print(
                f"{' '.join([shape.__name__, *flags])}: {less:.1f} s for a tenth, and {more:.1f} s",
                f"for {self._records()} in {self._summary()['clusters']:,} clusters",
            )

    def kinds(self) -> None:
        size, usual = MILLION // self.shrink, self._link(self._customers(MILLION)).wall
        print(f"{self._records()} of people: {usual:.1f} s")
        few = save(self.folder / "few.csv", with_few_duplicates(size), columns=SPEED_COLUMNS)
        for name, data in (("2% duplicates", few), ("listings", save_listings(self.folder, size))):
            wall = self._link(data).wall
            scores = _listed(_scores(self.out / "links.csv", data))
            print(f"{name}: {wall:.1f} s, {wall / usual:.2f} times as long, {scores}")

    def scale(self) -> None:
        for size in (MILLION, 10 * MILLION):
            data = self._customers(size)
            usage = self._link(data)
            # A second run reuses the checkpoints, and keeps the scoring out of the time.
            truth = ["--truth", str(truth_of(data))]
            measure([*LUIGI, "Link", "--data", str(data), "--out", "out", *truth], self.folder)
            metrics = self._summary()["metrics"]
            names = "precision", "recall", "f1", "pair_completeness"
            scores = _listed({name: metrics[name] for name in names})
            print(f"{self._records()}: {_medians([usage])}, {scores}")

    def spill(self) -> None:
        data = self._customers(5 * MILLION)
        free = self._link(data)
        shutil.move(self.out / "links.csv", self.folder / "links.csv")
        tight = self._link(data, "--memory", "1GB")
        print(f"{self._records()}: {_medians([free])}; with --memory 1GB, {_medians([tight])}")
        if not filecmp.cmp(self.out / "links.csv", self.folder / "links.csv", shallow=False):
            sys.exit("The links differ.")
        print("The links are the same.")

    def _best_splink_threshold(self, data: Path) -> float:
        f1 = {}
        for threshold in SPLINK_THRESHOLDS:
            self._splink(data, threshold)
            f1[threshold] = _scores(self.folder / "splink.csv", data)["f1"]
        print(f"Splink's F1 by threshold on {data.name}: {_listed(f1)}")
        return max(f1, key=f1.get)

    def _splink(self, data: Path, threshold: float) -> Usage:
        words = [sys.executable, HERE / "splink_model.py", data, "splink.csv", threshold]
        return measure([str(word) for word in words], self.folder)

    def _customers(self, size: int, seed: int = 1) -> Path:
        size = max(size // self.shrink, 1_000)
        if not (path := self.tables / f"customers-{size}-seed{seed}.csv").exists():
            unfinished = save_speed_table(path.with_stem("unfinished"), size, seed)
            truth_of(unfinished).replace(truth_of(path))
            unfinished.replace(path)
        return path

    def _saved(self, rows: Rows) -> Path:
        with (path := self.folder / "shape.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            for number, row in enumerate(rows):
                if number == 0:
                    writer.writerow(["id", *(f"c{n + 1}" for n in range(len(row)))])
                writer.writerow([f"r{number}", *row])
        return path

    def _link(
        self, data: Path, *flags: str, before: Sequence[str] = (), task: str = "Link"
    ) -> Usage:
        shutil.rmtree(self.out, ignore_errors=True)
        command = [*before, *LUIGI, task, "--data", str(data), "--out", "out", *flags]
        return measure(command, self.folder)

    def _summary(self) -> dict:
        return json.loads((self.out / "summary.json").read_text())

    def _records(self) -> str:
        return f"{self._summary()['records']:,} records"


def _answer(workbook: Path, truth: dict[str, str], verdicts: Path) -> None:
    """Write true verdicts on the workbook's first questions."""
    header, *rows = openpyxl.load_workbook(workbook).worksheets[0].values
    with verdicts.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["left", "right", "verdict"])
        for row in rows[:ANSWERS]:
            left, right = row[header.index("left")], row[header.index("right")]
            writer.writerow([left, right, "same" if truth[left] == truth[right] else "different"])


def _medians(runs: list[Usage]) -> str:
    wall = statistics.median(run.wall for run in runs)
    peak = statistics.median(run.megabytes["all"] for run in runs)
    return f"{wall:.1f} s, {peak:,.0f} MB"


def _listed(figures: dict) -> str:
    return ", ".join(f"{name} {value:.4f}" for name, value in figures.items())


def _scores(links: Path, data: Path) -> dict[str, float]:
    """Scored in another process, since Linux starts a child's peak memory at its parent's."""
    command = [sys.executable, HERE / "scoring.py", links, truth_of(data)]
    return json.loads(subprocess.check_output(command))


def main() -> None:
    names = [name for name in vars(Bench) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
    parser.add_argument("--tables", type=Path, help="keep the generated tables in this folder")
    parser.add_argument("--sets", type=Path, help=f"a folder with {' and '.join(SETS)}")
    parser.add_argument("--shrink", type=int, default=1, help="divide the sizes by this, to try it")
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in names]:
        parser.error(f"{unknown[0]} is not one of {', '.join(names)}")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        (tables := (given.tables or Path(scratch)).resolve()).mkdir(parents=True, exist_ok=True)
        bench = Bench(Path(scratch), tables, given.sets and given.sets.resolve(), given.shrink)
        for name in given.names or names:
            getattr(bench, name)()


if __name__ == "__main__":
    main()
