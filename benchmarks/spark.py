"""Measure a Wash on Spark: its time beside the local engine's, and the bytes that it moves.

    python benchmarks/spark.py [time] [traffic] [--records N]

The tables are invented customers. It needs the `spark` and `dev` extras. Executors are separate
processes. For `traffic` the input and the result are on a mock of S3, which counts the bytes of the
driver and of the workers apart.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from customers import save_speed_table
from measuring import LUIGI, measure, watch

from pipeline.storage.location import Location

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from helpers import tables
from s3_server import mock_s3, traffic


def on_spark(workers: int, **conf: object) -> list[str]:
    spark = {"master": f"local-cluster[{workers},1,1024]", "conf": conf}
    return ["--settings", json.dumps({"backend": "spark", "spark": spark})]


def times(data: Path, task: str, folder: Path) -> bool:
    command = [*LUIGI, task, "--data", str(data)]
    local = measure([*command, "--out", f"{task}-local"], folder)
    spark = watch([*command, "--out", f"{task}-spark", *on_spark(2)], folder)
    same = tables(folder / f"{task}-local") == tables(folder / f"{task}-spark")
    memory = ", ".join(f"{role} {size:.0f} MB" for role, size in spark.megabytes.items())
    print(
        f"{task}: {'the same' if same else 'DIFFERENT'} tables; local {local.wall:.1f} s, "
        f"Spark {spark.wall:.1f} s with its start-up ({spark.wall / local.wall:.2f} times), "
        f"and {spark.cpu:.0f} CPU s; {memory}",
        flush=True,
    )
    return same


def task_bytes(events: Path) -> tuple[int, int]:
    """Return the bytes that tasks have shuffled, and those that they have sent to the driver."""
    lines = (line for log in events.iterdir() for line in log.read_text().splitlines())
    tasks = [json.loads(line)["Task Metrics"] for line in lines if '"SparkListenerTaskEnd"' in line]
    shuffled = sum(task["Shuffle Write Metrics"]["Shuffle Bytes Written"] for task in tasks)
    return shuffled, sum(task["Result Size"] for task in tasks)


def bytes_moved(data: Path, workers: int) -> None:
    with mock_s3() as bucket, tempfile.TemporaryDirectory() as events:
        Location.of(f"{bucket}/customers.csv").write(data.read_bytes())
        conf = {
            "spark.eventLog.enabled": True,
            "spark.eventLog.dir": Path(events).as_uri(),
            "spark.eventLog.compress": False,
            "spark.eventLog.rolling.enabled": False,
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.cores.max": workers,
        }
        places = ["--data", f"{bucket}/customers.csv", "--out", f"{bucket}/out"]
        # Only the driver has this key. Its executors are given another.
        conf["spark.executorEnv.AWS_ACCESS_KEY_ID"] = "${WORKERS_KEY}"
        keys = ["env", "AWS_ACCESS_KEY_ID=driver", "WORKERS_KEY=workers"]
        watch([*keys, *LUIGI, "Wash", *places, *on_spark(workers, **conf)], data.parent)
        shuffled, returned = task_bytes(Path(events))
        stored = (Location.of(f"{bucket}/out/.work/*/*/*.arrow")).matches()
        megabytes = {
            "input": data.stat().st_size,
            "through the driver": traffic("driver") + returned,
            "fetched by workers": traffic("workers", "fetched"),
            "stored by workers": traffic("workers", "sent"),
            "shuffled": shuffled,
            "checkpoints": sum(file.size or 0 for file in stored),
        }
    listed = ", ".join(f"{name} {size / 1e6:,.1f}" for name, size in megabytes.items())
    print(f"{data.stem} records, {workers} workers, in MB: {listed}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", default=["time", "traffic"])
    parser.add_argument("--records", type=int, default=1_000_000)
    given, are_same = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name:
        sizes = given.records // 10, given.records
        small, large = (save_speed_table(Path(name, f"{size}.csv"), size) for size in sizes)
        if "time" in given.measures:
            measure([*LUIGI, "Wash", "--data", str(small)], Path(name))  # which compiles
            are_same = [times(large, task, Path(name)) for task in ("Link", "Wash")]
        if "traffic" in given.measures:
            for data, workers in ((small, 2), (large, 2), (large, 8)):
                bytes_moved(data, workers)
    sys.exit(0 if all(are_same) else 1)
