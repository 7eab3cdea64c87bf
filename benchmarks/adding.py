"""Time `Wash --add` beside a whole Wash, and one look-up beside Splink's.

    python benchmarks/adding.py [RECORDS] [--tables FOLDER]

It washes RECORDS invented customers, a million by default, and then adds 1% more ten times. It
needs the `benchmarks` extra.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from customers import save_speed_table, truth_of
from measuring import LUIGI, measure

HERE = Path(__file__).resolve().parent
ADDITIONS, LOOK_UPS, SPLINK_LOOK_UPS = 10, 2_000, 20


def wash(folder: Path, *flags: str) -> float:
    return measure([*LUIGI, "Wash", *flags], folder).wall


def shuffled(data: Path) -> pl.DataFrame:
    """The generator keeps a person's records together, so that few old clusters would grow."""
    return pl.read_csv(data, infer_schema=False).sample(fraction=1, shuffle=True, seed=1)


def entities(out: Path) -> pl.DataFrame:
    return pl.read_csv(out / "links.csv", columns=["id", "entity"], infer_schema=False)


def f1(out: Path, data: Path) -> float:
    command = [sys.executable, HERE / "scoring.py", out / "links.csv", truth_of(data)]
    return json.loads(subprocess.check_output(command))["f1"]


def additions(folder: Path, data: Path, size: int) -> None:
    everyone, step = shuffled(data), size // 100
    everyone.head(size).write_csv(folder / "old.csv")
    wash(folder, "--data", "old.csv", "--out", "out")
    before, wholes, times = entities(folder / "out"), [], []
    for rows in everyone.tail(-size).iter_slices(step):
        # The two take turns, since the machine's speed varies.
        wholes.append(wash(folder, "--data", "old.csv", "--out", "whole"))
        shutil.rmtree(folder / "whole")
        rows.write_csv(folder / "new.csv")
        times.append(wash(folder, "--add", "new.csv", "--out", "out"))
    whole, median = statistics.median(wholes), statistics.median(times)
    print(f"Wash of {size:,} records: {whole:.1f} s")
    spread = f"from {min(times):.1f} to {max(times):.1f}"
    print(f"Adding {step:,}: {median:.2f} s, {spread}, or {median / whole:.3f} of that")
    kept = before.join(entities(folder / "out"), on=["id", "entity"]).height / size
    again = wash(folder, "--data", str(data), "--out", "whole")
    print(f"After {ADDITIONS} additions, {kept:.2%} of the old records have their entity id,")
    scores = [f1(folder / name, data) for name in ("out", "whole")]
    print(f"and F1 is {scores[0]:.4f}; a whole run has {scores[1]:.4f} and takes {again:.1f} s")

    changed = everyone.head(size).sample(step, seed=1)
    changed[: step // 2].with_columns(phone=pl.lit("")).write_csv(folder / "edited.csv")
    changed[step // 2 :][["id"]].write_csv(folder / "gone.csv")
    seconds = wash(folder, "--add", "edited.csv", "--remove", "gone.csv", "--out", "out")
    print(f"Replacing {step // 2:,} and removing as many: {seconds:.1f} s")


def timed(look_up: Callable[[dict], object], records: list[dict]) -> str:
    times = []
    for record in records:
        started = time.perf_counter()
        look_up(record)
        times.append(1000 * (time.perf_counter() - started))
    median, slow = np.percentile(times, [50, 99])
    return f"{median:.1f} ms at the median and {slow:.1f} at the 99th percentile, of {len(times):,}"


def look_ups(folder: Path, data: Path) -> None:
    """Look up records that are not in the result: most have a match there."""
    records = shuffled(data).tail(LOOK_UPS).to_dicts()
    started = time.perf_counter()
    import pipeline

    matcher = pipeline.Matcher(folder / "old")
    print(f"The matcher opens in {time.perf_counter() - started:.1f} s, imports included")
    print(f"One look-up: {timed(matcher.match, records)}")

    from splink_model import finder

    print(f"Splink: {timed(finder(str(folder / 'old.csv')), records[:SPLINK_LOOK_UPS])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("records", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--tables", type=Path, help="keep the generated table in this folder")
    parser.add_argument("--look-ups", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    size = given.records + ADDITIONS * (given.records // 100)
    with tempfile.TemporaryDirectory() as scratch:
        folder, data = (
            Path(scratch),
            (given.tables or Path(scratch)).resolve() / f"customers-{size}.csv",
        )
        if given.look_ups:
            look_ups(given.look_ups, data)
            return
        if not data.exists():
            save_speed_table(data, size, seed=1)
        additions(folder, data, given.records)
        measure([*LUIGI, "Link", "--data", "old.csv", "--out", "old"], folder)
        one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
        flags = [str(given.records), "--tables", str(data.parent), "--look-ups", scratch]
        subprocess.run([*one_core, sys.executable, __file__, *flags], check=True)


if __name__ == "__main__":
    main()
