"""Time Link on one table from CSV and from each database, and check that the links are the same.

    python benchmarks/databases.py [--records N] [--repeats N] [DATABASE...]

The table is invented customers. PostgreSQL is a server of the benchmark's own, on the same cores.
The runs take turns, so that a change in the machine's speed falls on all of them.
"""

import argparse
import contextlib
import filecmp
import os
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

import polars as pl
import pyarrow as pa
from customers import save_speed_table
from measuring import LUIGI, Usage, measure

from pipeline.databases.addresses import destination
from pipeline.databases.transactions import transaction

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from postgresql_server import postgresql

DATABASES = ["postgresql", "sqlite", "duckdb"]


def load(data: Path, address: str) -> None:
    rows = pl.read_csv(data, infer_schema=False).to_arrow()
    rows = rows.cast(pa.schema((name, pa.string()) for name in rows.column_names))
    with transaction(destination(address), writes=True) as cursor:
        cursor.adbc_ingest("customers", rows)


def compare(inputs: dict[str, str], repeats: int, folder: Path) -> bool:
    """Print a line for each input, of which the first is the CSV file."""
    measure([*LUIGI, "Link", "--data", str(save_speed_table(folder / "warm.csv", 1000))], folder)
    runs: dict[str, list[Usage]] = {name: [] for name in inputs}
    for _ in range(repeats):
        for name, data in inputs.items():
            shutil.rmtree(folder / name, ignore_errors=True)
            runs[name].append(measure([*LUIGI, "Link", "--data", data, "--out", name], folder))
            shutil.rmtree(folder / name / ".work")

    walls = {name: median(run.wall for run in runs[name]) for name in inputs}
    same = {
        name: filecmp.cmp(folder / "csv/links.csv", folder / name / "links.csv", shallow=False)
        for name in inputs
    }
    for name in inputs:
        print(
            f"{name:<11}{walls[name]:6.1f} s, {walls[name] / walls['csv']:.2f} times CSV's; "
            f"{median(run.cpu for run in runs[name]):.1f} CPU s without the server's; "
            f"{max(run.megabytes['all'] for run in runs[name]):,.0f} MB; "
            f"{'the same' if same[name] else 'DIFFERENT'} links"
        )
    return all(same.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("databases", nargs="*", default=DATABASES, metavar="DATABASE")
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    asked = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        data = save_speed_table(folder / "customers.csv", asked.records)
        inputs = {"csv": str(data)}
        for name in asked.databases:
            inputs[name] = str(folder / f"customers.{name}")
            if name == "postgresql":
                inputs[name], os.environ["PGPASSWORD"] = stack.enter_context(postgresql())
            load(data, inputs[name])
        sys.exit(0 if compare(inputs, asked.repeats, folder) else 1)


if __name__ == "__main__":
    main()
