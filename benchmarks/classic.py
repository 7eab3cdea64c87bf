"""Time the classic method on the original's samples, start-up included.

    python benchmarks/classic.py SAMPLES

SAMPLES holds S1G/ and S6GeCo/, laid out as docs/accuracy.md says.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measuring import LUIGI, measure

RUNS = 5
SAMPLES = ["S1G", "S6GeCo"]


def main(samples: Path) -> None:
    for name in SAMPLES:
        with tempfile.TemporaryDirectory() as scratch:
            command = [*LUIGI, "Link", "--parms", "parms-plain.txt", "--out", f"{scratch}/out"]
            runs = []
            for _ in range(RUNS + 1):
                runs.append(measure(command, samples / name))
                shutil.rmtree(f"{scratch}/out")
        first, *rest = runs  # the first may have to compile
        median = {of: statistics.median(getattr(run, of) for run in rest) for of in ("wall", "cpu")}
        print(
            f"{name:8}{median['wall']:5.2f} s, {median['cpu']:5.2f} CPU s "
            f"(first run {first.wall:.2f} s)"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
