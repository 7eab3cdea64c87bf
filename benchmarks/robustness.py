"""What reversing the columns costs, and how many records are linked where none should be.

    python benchmarks/robustness.py reversed|distinct SET...

A SET is a folder of records.csv, whose first column is the id, and truth.csv. A column named
`source` is passed as the source.
"""

import sys
from pathlib import Path

import polars as pl
from measuring import quiet_link


def load(folder: Path) -> tuple[pl.DataFrame, dict[str, object]]:
    records = pl.read_csv(folder / "records.csv", infer_schema=False)
    return records, {"source_column": "source"} if "source" in records.columns else {}


def reversed_columns(folder: Path) -> str:
    records, settings = load(folder)
    forwards, backwards = (
        quiet_link(table, truth=folder / "truth.csv", **settings)["metrics"]["f1"]
        for table in (records, records[records.columns[::-1]])
    )
    return f"F1 {forwards:.3f}, reversed {backwards:.3f}"


def distinct(folder: Path) -> str:
    records, settings = load(folder)
    truth = pl.read_csv(folder / "truth.csv", infer_schema=False)
    kept = truth.sort("id").unique("entity", keep="first")
    summary = quiet_link(records.join(kept, on="id", how="semi"), **settings)
    linked = 1 - summary["cluster_sizes"].get("1", 0) / summary["records"]
    return f"{linked:.2%} of {summary['records']:,} distinct records linked"


if __name__ == "__main__":
    check = {"reversed": reversed_columns, "distinct": distinct}[sys.argv[1]]
    for name in sys.argv[2:]:
        print(f"{Path(name).name:18}{check(Path(name))}", flush=True)
