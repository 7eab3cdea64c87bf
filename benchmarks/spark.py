"""Check that Spark gives the local links, and measure what sizing a cluster needs.

    python benchmarks/spark.py [RECORDS...]

The tables are invented customers, by default 100,000 and a million. It needs the `spark` extra.
Executors are separate processes, so the driver's memory is its own.
"""

import filecmp
import json
import sys
import tempfile
from pathlib import Path

from customers import save_speed_table
from measuring import LUIGI, measure, watch


def shuffled_bytes(events: Path) -> int:
    lines = (line for log in events.iterdir() for line in log.read_text().splitlines())
    tasks = (json.loads(line) for line in lines if '"SparkListenerTaskEnd"' in line)
    return sum(
        task["Task Metrics"]["Shuffle Write Metrics"]["Shuffle Bytes Written"] for task in tasks
    )


def stored_bytes(folder: Path, phase: str = "*") -> int:
    return sum(file.stat().st_size for file in folder.glob(f".work/{phase}-*/*/*.arrow"))


def compare(data: Path, folder: Path) -> bool:
    (events := folder / "events").mkdir()
    conf = {
        "spark.eventLog.enabled": True,
        "spark.eventLog.dir": events.as_uri(),
        "spark.eventLog.compress": False,
        "spark.eventLog.rolling.enabled": False,
    }
    settings = {"backend": "spark", "spark": {"master": "local-cluster[2,1,1024]", "conf": conf}}
    link = [*LUIGI, "Link", "--data", str(data.resolve())]
    local = measure([*link, "--out", "local"], folder)
    spark = watch([*link, "--out", "spark", "--settings", json.dumps(settings)], folder)

    same = filecmp.cmp(folder / "local/links.csv", folder / "spark/links.csv", shallow=False)
    summary = json.loads((folder / "spark/summary.json").read_text())
    records, working = summary["records"], sum(phase["seconds"] for phase in summary["phases"])
    memory = ", ".join(f"{role} {size:.0f} MB" for role, size in spark.megabytes.items())
    print(
        f"{records:,} records: {'the same' if same else 'DIFFERENT'} links; "
        f"local {local.wall:.0f} s, Spark {working:.0f} s after {spark.wall - working:.0f} s of "
        f"start-up, and {spark.cpu:.0f} CPU s; {memory}; "
        f"a record: {shuffled_bytes(events) / records:.0f} B shuffled, "
        f"{stored_bytes(folder / 'spark') / records:.0f} B of checkpoints, "
        f"{stored_bytes(folder / 'spark', 'prepare') / records:.0f} B of packed records"
    )
    return same


if __name__ == "__main__":
    results = []
    for size in map(int, sys.argv[1:] or [100_000, 1_000_000]):
        with tempfile.TemporaryDirectory() as scratch:
            data = save_speed_table(Path(scratch, "customers.csv"), size)
            results.append(compare(data, Path(scratch)))
    sys.exit(0 if all(results) else 1)
