"""Invented customers whose right values are known, for tests and benchmarks.

    python benchmarks/customers.py RECORDS FILE.csv [--seed N]

This writes the table of the speed benchmarks, and its truth as FILE-truth.csv.
"""

import argparse
import csv
import itertools
import random
import string
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

HEADER = ["id", "first", "last", "mother", "born", "street", "town", "phone", "number"]
FIRST, LAST, MOTHER, BORN, STREET, TOWN, PHONE, NUMBER = range(8)
ROADS = {"Road": "Rd", "Street": "St", "Lane": "Ln", "Avenue": "Ave"}
# With the mother's name and the personal number, nearly every duplicate would be obvious.
SPEED_COLUMNS = (FIRST, LAST, BORN, STREET, TOWN, PHONE)
SHUFFLED_AT_ONCE = 10_000


class Customer(NamedTuple):
    entity: int
    typed: list[str]
    meant: list[str]  # with the real differences, such as a new address, but with no slips
    usual: list[str]  # the person's own values


def customers(
    seed: int = 1, copies: Iterable[int] = (1, 1, 1, 2, 2, 3, 3, 5)
) -> Iterator[Customer]:
    """Without end, a person's records in turn. Relatives share a family name and a home."""
    chance, counts = random.Random(seed), list(copies)
    given, family, roads, towns = (
        invented_words(chance, size) for size in (2_000, 60_000, 10_000, 800)
    )

    def home() -> list[str]:
        return [f"{chance.randint(1, 400)} {roads()} {chance.choice(list(ROADS))}", towns()]

    def phone() -> str:
        return f"{chance.randint(200, 989)}-{chance.randint(200, 999)}-{chance.randrange(10**4):04}"

    usual: list[str] = []
    for entity in itertools.count():
        related = usual and chance.random() < 0.25
        last, address = (usual[LAST], usual[STREET:PHONE]) if related else (family(), home())
        born = f"{chance.randint(1935, 2006)}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
        number = str(chance.randrange(10**10, 10**11))
        usual = [given(), last, f"{given()} {family()}", born, *address, phone(), number]
        for _ in range(chance.choice(counts)):
            meant, change = list(usual), chance.random()
            house, road, kind = usual[STREET].split()
            if change < 0.06:
                meant[STREET:PHONE] = home()
            elif change < 0.09:
                meant[LAST] = family()
            elif change < 0.15:
                meant[PHONE] = phone()
            elif change < 0.17:
                meant[STREET] = f"{int(house) + 2} {road} {kind}"
            elif change < 0.35:
                meant[STREET] = f"{house} {road} {ROADS[kind]}"
            if chance.random() < 0.3:
                meant[NUMBER] = chance.choice(["", "", "00000000000", "99999999999"])
            if chance.random() < 0.3:
                meant[chance.randrange(MOTHER, NUMBER)] = ""
            yield Customer(entity, _typed(chance, meant), meant, usual)


def save_speed_table(path: Path, size: int, seed: int = 1) -> Path:
    """Write `size` records and their truth, in memory that does not grow with `size`."""
    rows, chance = itertools.islice(customers(seed), size), random.Random(seed)

    def shuffled() -> Iterator[Customer]:
        while batch := list(itertools.islice(rows, SHUFFLED_AT_ONCE)):
            chance.shuffle(batch)
            yield from batch

    return save(path, shuffled(), columns=SPEED_COLUMNS)


def with_few_duplicates(size: int, seed: int = 1) -> list[Customer]:
    """One record of each person, and for 2% of the people a second."""
    chance, chosen = random.Random(seed), []
    for _, records in itertools.groupby(customers(seed), lambda row: row.entity):
        first, *others = records
        chosen += [first, *others[:1]] if chance.random() < 0.032 else [first]  # of 5 in 8
        if len(chosen) >= size:
            break
    return chance.sample(chosen, size)


def truth_of(path: Path) -> Path:
    return path.with_stem(f"{path.stem}-truth")


def save(
    path: Path, rows: Iterable[Customer], prefix: str = "c", columns: Sequence[int] = range(8)
) -> Path:
    """The records, and beside them NAME-truth.csv. Ids are unrelated to the entities."""
    with (
        path.open("w", newline="") as records,
        truth_of(path).open("w", newline="") as truth,
    ):
        typed, labels = csv.writer(records), csv.writer(truth)
        typed.writerow(["id", *(HEADER[1 + column] for column in columns)])
        labels.writerow(["id", "entity"])
        for number, row in enumerate(rows):
            name = record_id(number, prefix)
            typed.writerow([name, *[row.typed[column] for column in columns]])
            labels.writerow([name, row.entity])
    return path


def record_id(number: int, prefix: str = "c") -> str:
    return f"{prefix}{number * 2654435761 % 2**32}"


def invented_words(chance: random.Random, size: int) -> Callable[[], str]:
    """Draws of invented words, a few of them common and most of them rare."""
    syllables = [a + b for a in [*"bcdfghjklmnprstvz", "br", "ch", "st"] for b in "aeiou"]
    words = [
        "".join(
            [*chance.choices(syllables, k=chance.randint(2, 3)), chance.choice(["", *"nrls"])]
        ).title()
        for _ in range(size)
    ]
    return lambda: words[int(10 * (1 + size / 10) ** chance.random()) - 10]


def _typed(chance: random.Random, meant: list[str]) -> list[str]:
    cells = list(meant)
    for column, text in enumerate(cells):
        if (slip := chance.random()) < 0.06 and len(text) > 3:
            at = chance.randrange(1, len(text) - 1)
            key = chance.choice(string.digits if text[at].isdigit() else string.ascii_lowercase)
            slips = [
                key + text[at + 1],
                text[at + 1],
                text[at + 1] + text[at],
                key + text[at : at + 2],
            ]
            if slip < 0.01:
                slips = [
                    text[at : at + 2].replace(" ", "")
                    if " " in text[at:][:2]
                    else f" {text[at:][:2]}"
                ]
            cells[column] = text[:at] + chance.choice(slips) + text[at + 2 :]
    if chance.random() < 0.03:
        cells[FIRST], cells[LAST] = cells[LAST], cells[FIRST]
    return cells


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write invented customers and their truth.")
    parser.add_argument("records", type=int)
    parser.add_argument("file", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    save_speed_table(given.file, given.records, given.seed)
