"""Compare discovered classic settings with the published ones, on the samples that have truth.

    python benchmarks/discovery.py SAMPLES

SAMPLES holds a folder for each of the original's samples, laid out as docs/accuracy.md says.
"""

import contextlib
import statistics
import sys
from pathlib import Path

from measuring import quiet_link


def f1(data: str | None = None, **settings: object) -> float:
    return quiet_link(data, **settings)["metrics"]["f1"]


def main(samples: Path) -> bool:
    gaps = []
    for truth in sorted(samples.resolve().glob("*/truth.csv")):
        with contextlib.chdir(sample := truth.parent):
            published = f1(parms="parms-plain.txt")
            discovered = f1(f"{sample.name}.txt", method="classic", layout="lines", truth=truth)
        gaps.append(discovered - published)
        print(f"{sample.name:8} published {published:.3f}, discovered {discovered:.3f}", flush=True)
    print(f"discovery: {statistics.mean(gaps):+.3f} of F1 on average over {len(gaps)} samples")
    return statistics.mean(gaps) >= -0.02


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1])) else 1)
