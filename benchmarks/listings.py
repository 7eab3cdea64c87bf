"""Invented product listings: several shops' titles, descriptions and prices for each product."""

import csv
import itertools
import random
import string
from collections.abc import Iterator
from pathlib import Path

from customers import invented_words, record_id, truth_of

HEADER = ["title", "brand", "description", "price"]
COLOURS = ["black", "white", "silver", "red", "blue", "green"]
SIZES = [f"{2**power} {unit}" for power in range(2, 10) for unit in ("GB", "ml", "cm")]
PUFFS = ["", "", "New", "Genuine", "Free Shipping", "2 Year Warranty"]


def listings(seed: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Each listing with the number of its product, without end. Products come in families."""
    chance = random.Random(seed)
    brands, nouns, words = (invented_words(chance, size) for size in (2_000, 500, 30_000))
    product = 0
    while True:
        brand, line, noun = brands(), words(), nouns()
        series = "".join(chance.choices(string.ascii_uppercase, k=chance.randint(2, 3)))
        features = [words().lower() for _ in range(chance.randint(5, 15))]
        for _ in range(chance.choice([1, 1, 2, 3, 5])):
            model, price = f"{series}-{chance.randrange(100, 9_999)}", chance.uniform(5, 900)
            details = [chance.choice(SIZES), chance.choice(COLOURS)]
            for _ in range(chance.choice([1, 1, 2, 3, 4])):
                code = model.replace("-", chance.choice(["-", "-", "", " "]))
                title = [brand, line, code, noun, *details, chance.choice(PUFFS)]
                cells = [
                    " ".join(word for word in title if word and chance.random() < 0.93),
                    brand if chance.random() < 0.8 else "",
                    " ".join(word for word in features if chance.random() < 0.7),
                    f"{price * chance.uniform(0.9, 1.1):.2f}",
                ]
                yield product, cells
            product += 1


def save_listings(folder: Path, size: int) -> Path:
    """Write listings.csv, and its truth beside it."""
    path = folder / "listings.csv"
    with path.open("w", newline="") as records, truth_of(path).open("w", newline="") as truth:
        typed, labels = csv.writer(records), csv.writer(truth)
        typed.writerow(["id", *HEADER])
        labels.writerow(["id", "entity"])
        for number, (product, cells) in enumerate(itertools.islice(listings(), size)):
            typed.writerow([record_id(number), *cells])
            labels.writerow([record_id(number), product])
    return path
