"""Query's entities beside Wash's, and the share of the candidates that a TOP 10 compares.

    python benchmarks/query_entities.py SETS [NAME ...]

Each folder in SETS has a records.csv and a truth.csv. A `source` column marks clean sources.
"""

import json
import sys
import tempfile
from pathlib import Path
from unittest import mock

import polars as pl
from measuring import quietly

import pipeline
from pipeline.sql.resolver import Resolver

NAMES = "abt_buy affiliations census cora dblp_acm fake_1000 febrl3 hospital_names s8p"


def quality(clusters: pl.Series, truth: pl.Series) -> list[str]:
    """Pairwise precision and recall, and the size of the largest cluster."""
    table = pl.DataFrame({"cluster": clusters, "truth": truth})

    def pairs(*keys: str) -> int:
        return sum(size * (size - 1) // 2 for size in table.group_by(keys).len()["len"])

    right, largest = pairs("cluster", "truth"), table.group_by("cluster").len()["len"].max()
    return [f"{right / pairs('cluster'):.3f}", f"{right / pairs('truth'):.3f}", f"{largest}"]


def all_entities(data: Path, settings: dict[str, object]) -> pl.Series:
    """Each record's entity in a query that resolves them all, in the order of links.csv."""
    found, resolve = [], Resolver.resolve

    def keeping(resolver: Resolver, heads: object) -> pl.DataFrame:
        found.append(resolve(resolver, heads))
        return found[-1]

    with mock.patch.object(Resolver, "resolve", keeping):
        list(pipeline.query(data, "SELECT COUNT(*) FROM data", **settings))
    return pl.concat(found).sort("record")["cluster"]


def figures(folder: Path, scratch: Path) -> list[str]:
    records = pl.read_csv(folder / "records.csv", infer_schema=False)
    records = records.with_columns(lot=pl.int_range(pl.len()).shuffle(seed=1))
    records.write_csv(data := scratch / "records.csv")
    settings = {"ignore_columns": "lot", "out": scratch / "out"}
    if "source" in records.columns:
        settings |= {"source_column": "source", "clean_sources": True}

    washed = pipeline.link(data, **settings)
    list(pipeline.query(data, "SELECT TOP 10 MAX(lot) FROM data ORDER BY 1 DESC", **settings))
    summary = json.loads((scratch / "out" / "summary.json").read_text())
    share = summary["answers"]["comparisons"] / summary["candidates"]

    entities = dict(pl.read_csv(folder / "truth.csv", infer_schema=False).rows())
    truth = washed.links["id"].replace(entities)
    both = quality(all_entities(data, settings), truth), quality(washed.links["cluster"], truth)
    return [*(figure for pair in zip(*both, strict=True) for figure in pair), f"{share:.0%}"]


if __name__ == "__main__":
    for name in sys.argv[2:] or NAMES.split():
        with tempfile.TemporaryDirectory() as scratch, quietly():
            row = figures(Path(sys.argv[1], name), Path(scratch))
        print(f"| `{name}` |", " | ".join(row), "|", flush=True)
