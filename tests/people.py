"""An invented table of people, with duplicates, for tests and benchmarks."""

import csv
import random
import string
from pathlib import Path

HEADER = ["id", "name", "street", "town", "phone"]


def people(count, seed=1):
    """Rows under HEADER, and each row's entity."""
    chance = random.Random(seed)

    def words(how_many):
        syllables = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
        return ["".join(chance.choices(syllables, k=3)).title() for _ in range(how_many)]

    def retyped(cell):
        at = chance.randrange(len(cell))
        typo = cell[:at] + chance.choice(string.ascii_lowercase) + cell[at + 1 :]
        return chance.choices([cell, typo, ""], weights=[14, 5, 1])[0]

    given, family, roads, towns = (words(count // share + 3) for share in (12, 6, 10, 40))
    rows = []
    while len(rows) < count:
        person = [
            f"{chance.choice(given)} {chance.choice(family)}",
            f"{chance.randrange(100, 999)} {chance.choice(roads)} Road",
            chance.choice(towns),
            f"555-{chance.randrange(10**7):07}",
        ]
        entity = len(rows)
        rows += [(entity, person)]
        rows += [
            (entity, list(map(retyped, person))) for _ in range(chance.choice([0, 0, 1, 2, 4]))
        ]
    rows = rows[:count]
    chance.shuffle(rows)
    return [[f"p{n}", *cells] for n, (_, cells) in enumerate(rows)], [entity for entity, _ in rows]


def write_csv(path, rows, header=HEADER, **options):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **options).writerows([header, *rows] if header else rows)
    return path
