"""Answers against comparisons, on demand and in a batch. Needs the `benchmarks` extra.

python benchmarks/query.py [RECORDS] [PLOT]
"""

import csv
import random
import string
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from measuring import quiet_link, quietly

import pipeline
from pipeline.sql.resolver import ScoreCache

SQL = """SELECT TOP {} VOTE(model), MAX(mp), MIN(price) FROM cameras
    GROUP BY ENTITY HAVING MAX(mp) > 10 AND VOTE(type) LIKE '%slr%' ORDER BY MIN(price) DESC"""
PLOTTED = 1_000


def listings(size: int) -> Iterator[list[object]]:
    chance = random.Random(1)

    def word(length: int) -> str:
        return "".join(chance.choices(string.ascii_lowercase, k=length))

    brands, lines = [word(6) for _ in range(60)], [word(7) for _ in range(2_000)]
    made = 0
    while made < size:
        brand, model = (
            chance.choice(brands),
            f"{chance.choice(lines)} {word(2)}{chance.randrange(10, 9_999)}",
        )
        kind, pixels = (
            chance.choice(["dslr", "compact", "mirrorless"]),
            chance.randrange(40, 300) / 10,
        )
        price = chance.lognormvariate(5.5, 0.7)
        for _ in range(min(chance.choice([1, 2, 2, 3, 4, 6]), size - made)):
            at, made = chance.randrange(7), made + 1
            typed = model[:at] + model[at + 1 :] if chance.random() < 0.15 else model
            known = [cell if chance.random() < 0.85 else "" for cell in (kind, pixels)]
            yield [
                made * 7_919 % 1_000_003,
                brand,
                typed,
                *known,
                f"{price * chance.uniform(0.9, 1.1):.2f}",
            ]


def comparisons(data: Path, top: int) -> list[int]:
    """How many had been made when each answer came."""
    made, found = [0], []

    def counting(cache: ScoreCache, pairs: object, scores: object = ScoreCache.scores) -> object:
        found = scores(cache, pairs)
        made[0] = len(cache.used)
        return found

    with mock.patch.object(ScoreCache, "scores", counting), quietly():
        found += (made[0] for _ in pipeline.query(data, SQL.format(top), out=data.parent / "out"))
    return found


def plot(made: list[int], batch: int, path: str) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(6, 3), layout="constrained")
    axes.step(made, range(1, len(made) + 1), where="post", label="on demand")
    axes.plot([made[0], batch, batch], [0, 0, len(made)], label="batch")
    axes.set(xscale="log", xlabel="comparisons", ylabel="answers")
    axes.legend()
    figure.savefig(path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        with (data := Path(scratch, "cameras.csv")).open("w", newline="") as file:
            rows = listings(int(sys.argv[1]) if sys.argv[1:] else 100_000)
            csv.writer(file).writerows([["id", "brand", "model", "type", "mp", "price"], *rows])
        batch, started = quiet_link(data)["candidates"], time.monotonic()
        ten = comparisons(data, 10)[-1]
        print(
            f"TOP 10: {ten:,} of {batch:,} comparisons, {ten / batch:.2%},",
            f"in {time.monotonic() - started:.1f} s",
        )
        plot(comparisons(data, PLOTTED), batch, sys.argv[2] if sys.argv[2:] else "answers.png")
    sys.exit(ten >= 0.02 * batch)
