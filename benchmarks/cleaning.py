"""How right the corrections and golden values are, and how many entity ids last.

python benchmarks/cleaning.py [RECORDS...]
"""

import itertools
import random
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

from customers import HEADER, customers, record_id, save
from measuring import quietly

import pipeline

ADDRESS = slice(HEADER.index("street") - 1, HEADER.index("town"))


def figures(size: int, folder: Path, seed: int = 1) -> dict[str, float]:
    rows = list(itertools.islice(customers(seed), size + size // 10))
    random.Random(seed).shuffle(rows)
    known = {record_id(number): row for number, row in enumerate(rows[:size])}
    result = pipeline.wash(save(folder / "month.csv", rows[:size]), out=folder / "out")

    right = [
        new == known[record].meant[HEADER.index(column) - 1]
        for record, column, _, new, _ in result.table("corrections").rows()
    ]
    errors = sum(
        a != b for row in known.values() for a, b in zip(row.typed, row.meant, strict=True)
    )

    members, golden, by_chance, addresses = defaultdict(list), [], [], []
    before = dict(result.links["id", "entity"].rows())
    for record, entity in before.items():
        members[entity].append(known[record])
    for entity, *values in result.table("golden").select("entity", *HEADER[1:]).rows():
        if len(group := members[entity]) > 1:
            for column, (value, usual) in enumerate(zip(values, group[0].usual, strict=True)):
                golden.append(value == usual)
                by_chance.append(mean(row.typed[column] == usual for row in group))
            if len(homes := {tuple(row.meant[ADDRESS]) for row in group}) > 1:
                streets, towns = zip(*homes, strict=True)
                street, town = home = tuple(values[ADDRESS])
                addresses.append(home in homes or street not in streets or town not in towns)

    after = pipeline.wash(save(folder / "month.csv", rows), out=folder / "out").links
    kept = [
        before[record] == now for record, now in after["id", "entity"].rows() if record in before
    ]
    return {
        "corrections right": mean(right),
        "errors mended": sum(right) / errors,
        "golden values right": mean(golden),
        "a random member's": mean(by_chance),
        "addresses not mixed": mean(addresses),
        "ids kept after 10% more": mean(kept),
    }


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or [1_000, 10_000, 100_000]):
        with tempfile.TemporaryDirectory() as scratch, quietly():
            found = figures(size, Path(scratch))
        print(
            f"{size:,} records:", ", ".join(f"{name} {share:.2%}" for name, share in found.items())
        )
