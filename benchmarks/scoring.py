"""Print the pairwise precision, recall and F1 of any tool's clusters, as JSON.

    python benchmarks/scoring.py LINKS.csv TRUTH.csv

LINKS has the columns `id` and `cluster`, and TRUTH has `id` and `entity`.
"""

import json
import sys
from pathlib import Path

import polars as pl


def pairwise_scores(links: Path, truth: Path) -> dict[str, float]:
    found = pl.read_csv(links, columns=["id", "cluster"], infer_schema=False)
    known = pl.read_csv(truth, infer_schema=False)
    both = known.join(found, on="id", validate="1:1")
    if len(both) < len(known):
        raise ValueError(f"{links} lacks {len(known) - len(both):,} of the records")

    def pairs(*columns: str) -> int:
        sizes = both.group_by(columns).len()["len"].cast(pl.Int64)
        return (sizes * (sizes - 1) // 2).sum()

    right, linked, true = pairs("cluster", "entity"), pairs("cluster"), pairs("entity")
    return {
        "precision": right / linked if linked else 1.0,
        "recall": right / true if true else 1.0,
        "f1": 2 * right / (linked + true) if linked + true else 1.0,
    }


if __name__ == "__main__":
    print(json.dumps(pairwise_scores(Path(sys.argv[1]), Path(sys.argv[2]))))
