"""Time the classic method on the original's samples, start-up included.

    python benchmarks/classic.py SAMPLES

SAMPLES holds S1G/ and S6GeCo/, each with its records, its truth and parms-plain.txt.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measuring import LUIGI, measure

RUNS = 5
TARGETS = {"S1G": ("wall", 2.0), "S6GeCo": ("cpu", 2.5)}


def main(samples: Path) -> bool:
    met = True
    for name, (clock, limit) in TARGETS.items():
        with tempfile.TemporaryDirectory() as scratch:
            command = [*LUIGI, "Link", "--parms", "parms-plain.txt", "--out", f"{scratch}/out"]
            runs = []
            for _ in range(RUNS + 1):
                runs.append(measure(command, samples / name))
                shutil.rmtree(f"{scratch}/out")
        first, *rest = runs  # the first may have to compile
        median = {of: statistics.median(getattr(run, of) for run in rest) for of in ("wall", "cpu")}
        met &= median[clock] < limit
        print(
            f"{name:8}{median['wall']:5.2f} s, {median['cpu']:5.2f} CPU s "
            f"(first run {first.wall:.2f} s; target: {clock} under {limit:g} s)"
        )
    return met


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1])) else 1)
