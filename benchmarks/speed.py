"""Time the default method against its targets.

    python benchmarks/speed.py TOOLS [NAME...]

TOOLS holds make_people.py, and speed.py, which needs `splink`; ../benchmarks has the public sets.
The names are small, splink, phases, wash, sets, cores, shapes, scale and spill, or none for all.
Generated tables are kept in the folder that DWM_PEOPLE names, if it is set.
"""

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
from pathlib import Path

from measuring import LUIGI, Usage, measure
from shapes import SHAPES, chain

CHAINING = ["--comparator", "cosine", "--threshold", "0.8", "--closure", "transitive"]
SETS = {"historical_50k": [], "musicbrainz_20k": ["--source-column", "source", "--clean-sources"]}


class Bench:
    """Each public method prints its figures, and returns whether they meet the target."""

    def __init__(self, tools: Path, folder: Path) -> None:
        self.tools, self.folder = tools, folder

    def small(self) -> bool:
        cold = ["env", f"NUMBA_CACHE_DIR={self.folder / 'compiled'}"]
        first, *rest = (self._link(self._people(1_000), before=cold).wall for _ in range(6))
        print(f"1,000 records: {statistics.median(rest):.1f} s, and {first:.1f} s the first time")
        return statistics.median(rest) < 2 and first < 10

    def splink(self) -> bool:
        speed = [sys.executable, self.tools / "speed.py"]
        runs = [
            subprocess.run([*speed, *words]) for words in (["100000", "--ratio=2"], ["1000000"])
        ]
        return not any(run.returncode for run in runs)

    def phases(self) -> bool:
        wall, seconds = self._link(self._people(1_000_000)).wall, Counter[str]()
        for phase in json.loads((self.folder / "out/summary.json").read_text())["phases"]:
            seconds[phase["phase"]] += phase["seconds"]
        seconds["start and finish"] = wall - seconds.total()
        print(f"{wall:.1f} s:", ", ".join(f"{name} {s / wall:.0%}" for name, s in seconds.items()))
        return True

    def wash(self) -> bool:
        people, ratios = self._people(1_000_000), []
        for _ in range(3):
            link, wash = (self._link(people, task=task).wall for task in ("Link", "Wash"))
            print(f"Link {link:.1f} s, Wash {wash:.1f} s")
            ratios.append(wash / link)
        print(f"Wash takes {statistics.median(ratios):.2f} times as long, as the median")
        return statistics.median(ratios) <= 1.5

    def sets(self) -> bool:
        for name, flags in SETS.items():
            wall = self._link(self.tools.parent / "benchmarks" / name / "records.csv", *flags).wall
            records = json.loads((self.folder / "out/summary.json").read_text())["records"]
            print(f"{name}: {wall:.1f} s, {records / wall:,.0f} records a second")
        return True

    def cores(self) -> bool:
        one, two = (
            self._link(self._people(1_000_000), before=["taskset", "-c", cores]).wall
            for cores in ("0", "0,1")
        )
        print(f"one core {one:.1f} s, two {two:.1f} s: {one / two:.2f} times as fast")
        return one / two >= 1.6

    def shapes(self) -> bool:
        met = True
        # The default method sees no duplicates in the chain, so it is also closed by another.
        for shape, *flags in [*([shape] for shape in SHAPES), [chain, *CHAINING]]:
            sizes = SHAPES[shape] // 10, SHAPES[shape]
            less, more = (self._link(self._saved(shape(rows)), *flags).wall for rows in sizes)
            clusters = json.loads((self.folder / "out/summary.json").read_text())["clusters"]
            print(f"{shape.__name__}: {less:.1f} s, then {more:.1f} s", end=" ")
            print(f"for {sizes[1]:,} rows in {clusters:,} clusters")
            met &= more <= 15 * less
        return met

    def scale(self) -> bool:
        less, more = (self._link(self._people(size)) for size in (1_000_000, 10_000_000))
        peak = more.megabytes["all"]
        print(f"1 million: {less.wall:.0f} s; 10 million: {more.wall:.0f} s and {peak:,.0f} MB")
        return more.wall <= 13 * less.wall and peak < 8_000

    def spill(self) -> bool:
        free = self._link(self._people(5_000_000))
        shutil.move(self.folder / "out/links.csv", self.folder / "links.csv")
        tight = self._link(self._people(5_000_000), "--memory", "2GB")
        same = filecmp.cmp(self.folder / "out/links.csv", self.folder / "links.csv", shallow=False)
        print(f"5 million: {free.wall:.0f} s, and {tight.wall:.0f} s with 2GB; same links: {same}")
        return same

    def _people(self, size: int) -> Path:
        if not (folder := Path(os.getenv("DWM_PEOPLE", self.folder), str(size))).exists():
            make = [sys.executable, self.tools / "make_people.py", str(size), folder]
            subprocess.run(make, check=True)
        return folder / "records.csv"

    def _saved(self, rows: object) -> Path:
        rows = [[f"r{number}", *row] for number, row in enumerate(rows)]
        with (path := self.folder / "shape.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["id", *(f"c{n}" for n in range(1, len(rows[0])))], *rows])
        return path

    def _link(
        self, data: Path, *flags: str, before: list[str] | None = None, task: str = "Link"
    ) -> Usage:
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        command = [*(before or []), *LUIGI, task, "--data", str(data), "--out", "out", *flags]
        return measure(command, self.folder)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    names = sys.argv[2:] or [name for name in vars(Bench) if not name.startswith("_")]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(sys.argv[1]).resolve(), Path(scratch))
        missed = [name for name in names if not getattr(bench, name)()]
    sys.exit(f"targets missed: {', '.join(missed)}" if missed else 0)
