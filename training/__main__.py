"""Rebuild the shipped networks: python -m training"""

import argparse
import functools
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from dwm_comparators.calibrated.features import feature_names
from dwm_comparators.calibrated.scoring.network import WEIGHTS, Network, from_stacked
from training.examples import Examples, examples
from training.fitting import fit

MEMBERS = 3
STEPS_FOR_A_TABLE = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tables", type=int, default=2500)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    seeds = range(options.seed * 10**6, options.seed * 10**6 + options.tables)
    early, steps = options.tables // 5, STEPS_FOR_A_TABLE * options.tables

    # Second-round examples need a first-round network, so a provisional one is fitted early.
    (first,) = gather(seeds[:early], None)
    more, later = gather(seeds[early:], from_stacked(fit(first, options.seed, 1, steps // 5)))
    stages = {"first": first + more, "later": later}
    with ThreadPoolExecutor() as pool:
        fitted = pool.map(lambda tables: fit(tables, options.seed, MEMBERS, steps), stages.values())
    weights = {
        f"{stage}/{name}": values.astype(np.float16)
        for stage, network in zip(stages, fitted, strict=True)
        for name, values in network.items()
    }
    np.savez_compressed(options.out, allow_pickle=False, features=feature_names.ALL, **weights)


def gather(seeds: range, first: Network | None) -> list[list[Examples]]:
    """Return the training examples of each round, from one invented table for each seed."""
    # There is a worker for each core, so each gets one thread.
    os.environ.update(POLARS_MAX_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        by_table = list(pool.map(functools.partial(examples, first=first), seeds, chunksize=10))
    return [list(filter(None, by_round)) for by_round in zip(*by_table, strict=True)]


if __name__ == "__main__":
    main()
