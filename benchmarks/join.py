"""The similarity join beside RapidFuzz's cdist, and what merging keys and filtering each save.

python benchmarks/join.py [STRINGS]
"""

import csv
import itertools
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
from customers import FIRST, LAST, customers
from measuring import LUIGI, measure
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from dwm_plugins.blockers.join import plugin
from pipeline.engines.local import LocalEngine
from pipeline.phases.matching.read import read
from pipeline.protocols.work import Work
from pipeline.reading.sources import find_sources
from pipeline.settings import RunSettings
from pipeline.storage.location import Location

DISTANCE, ROWS_AT_ONCE = 2, 2_000


def brute_force(strings: list[str]) -> int:
    """Only the upper triangle, which is half of what a plain call would work out."""
    pairs, options = 0, {"score_cutoff": DISTANCE, "dtype": np.uint8, "workers": -1}
    for start in range(0, len(strings), ROWS_AT_ONCE):
        rows = strings[start : start + ROWS_AT_ONCE]
        near = cdist(rows, strings[start:], scorer=Levenshtein.distance, **options) <= DISTANCE
        pairs += np.count_nonzero(near) - np.count_nonzero(np.tril(near[:, : len(rows)]))
    return pairs


def savings(data: Path, **settings: bool) -> str:
    work = Work(LocalEngine(2**32), Location.of(data.parent / "work"), inputs=(inputs := {}))
    inputs["records"] = read(work, find_sources([str(data)]), RunSettings())
    join, keys = plugin.SimilarityJoin(plugin.JoinSettings(**settings)), []

    def counted(batch: plugin.Batch, stretches: object, make: object = plugin.Batch.keys) -> object:
        keys.append(len(batch.rows) * len(stretches.piece))
        return make(batch, stretches)

    with mock.patch.object(plugin.Batch, "keys", counted):
        verified = work.save(
            join.unverified_pairs(work, work.save(join.texts(work), key="record"))
        ).size
    started = time.monotonic()
    work.save(join.join(work))
    return f"{sum(keys):,} keys, {verified:,} pairs verified, {time.monotonic() - started:.1f} s"


if __name__ == "__main__":
    people = itertools.islice(customers(), int(sys.argv[1]) if sys.argv[1:] else 200_000)
    names = [f"{one.typed[FIRST]} {one.typed[LAST]}" for one in people]
    with tempfile.TemporaryDirectory() as scratch:
        with (data := Path(scratch, "names.csv")).open("w", newline="") as file:
            csv.writer(file).writerows([["id", "name"], *enumerate(names)])
        flags = ["--data", str(data), "--column", "name", "--threshold", str(DISTANCE)]
        ours = measure([*LUIGI, "Join", *flags], Path(scratch)).wall
        found = len(Path(scratch, "names-joined/pairs.csv").read_text().splitlines()) - 1
        print(f"Join: {found:,} pairs in {ours:.1f} s, start-up included", flush=True)
        for setting in ({}, {"merge_keys": False}, {"filter_units": False}):
            print(setting or "the defaults", savings(data, **setting), flush=True)
    started = time.monotonic()
    expected, theirs = brute_force(names), time.monotonic() - started
    print(f"cdist: {expected:,} pairs in {theirs:.1f} s, {theirs / ours:.1f} times as long")
    sys.exit(found != expected or theirs < 10 * ours)
