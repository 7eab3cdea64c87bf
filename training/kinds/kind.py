"""The base class of the generators, and the addresses that several of them use."""

from dataclasses import dataclass
from typing import Any, ClassVar

from training.chance import Chance, phrase

Entity = dict[str, Any]
Record = dict[str, str]


class Kind:
    """A generator of entities and their records.

    The constructor draws one table's columns and rates, which hold for all of its records.
    """

    # How likely each pattern of duplicates in `tables.py` is.
    patterns: ClassVar[dict[str, float]]
    typo_scale: ClassVar[float] = 0.3  # the rate of typos, relative to that in hand-entered names

    # the probability that a table has few distinct values, so that strangers agree
    crowding: ClassVar[float] = 0
    run_together: ClassVar[float] = 0.15  # the probability that a table has each record in one cell

    columns: list[str]
    essential: tuple[str, ...] = ()  # seldom blank, and never another record's
    gaps: dict[str, float]  # each column's rate of blanks

    def __init__(self, chance: Chance, size: int, pattern: str) -> None:
        self.chance, self.size, self.pattern = chance, size, pattern
        self.gaps = {}
        self.crowded = size > 250 and chance.happens(self.crowding)
        self._short_forms: dict[str, list[str]] = {}

    def choices(self, least: float, most: float, crowded: float) -> float:
        """Return how many distinct values a field has. A crowded table gets few for its size."""
        if not self.crowded:
            return self.chance.log_uniform(least, most)
        return max(4, float(self.size ** (crowded * self.chance.uniform(0.85, 1.2))))

    def entity(self, earlier: list[Entity]) -> Entity:
        """Return a new entity, which may be a lookalike of an earlier one."""
        raise NotImplementedError

    def record(self, entity: Entity, source: int) -> Record:
        raise NotImplementedError

    def shortened(self, word: str, probability: float) -> str:
        """With this probability, return one of the word's fixed abbreviations or nicknames."""
        chance = self.chance
        if not chance.happens(probability):
            return word
        forms = [
            word[:3],
            word[:4],
            word[0] + word[-1],
            word[:2] + chance.letters(1) + "y",
            chance.letters(4),
        ]
        return chance.choice(
            self._short_forms.setdefault(word, chance.sample(forms, chance.randint(1, 2)))
        )


@dataclass(frozen=True)
class Address:
    number: str
    street: str
    suffix: str
    flat: str
    city: str
    region: str
    postcode: str
    phone: str


class Geography:
    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self.chance = chance = kind.chance
        self.streets = chance.vocabulary(kind.choices(60, 20_000, 0.75), chance.uniform(0.4, 0.9))
        self.suffixes = chance.vocabulary(10, 1.3)
        self.names = chance.vocabulary(5_000, 0.4)
        self.regions = chance.vocabulary(chance.choice([1, 4, 40]), 1.3)
        self.city_rank = chance.zipf(kind.choices(4, 3_000, 0.5), chance.uniform(0.5, 1.4))
        self.cities: dict[int, tuple[str, str, list[str], str]] = {}
        self.lettered = chance.happens(0.2)
        self.prefix = chance.digits(3)[: chance.randint(0, 3)]
        self.abbreviating = chance.rate(0.7, 0.05, 0.6)
        self.flats = chance.rate(0.6, 0.05, 0.5)

    def address(self) -> Address:
        chance = self.chance
        rank = self.city_rank()
        if rank not in self.cities:
            name = " ".join(phrase(self.names, chance.choice([1, 1, 2])))
            area = chance.letters(2) if self.lettered else (self.prefix + chance.digits(3))[:3]
            postcodes = [area + chance.digits(2) for _ in range(1 + 12 // (1 + rank // 3))]
            self.cities[rank] = name, self.regions(), postcodes, chance.digits(3)
        city, region, postcodes, dialling = self.cities[rank]
        return Address(
            number=chance.digits(chance.choice([1, 2, 2, 3, 3, 4, 4, 5])),
            street=" ".join(phrase(self.streets, chance.choice([1, 1, 2]))),
            suffix=self.suffixes(),
            flat=f"apt {chance.digits(chance.randint(1, 3))}" if chance.happens(self.flats) else "",
            city=city,
            region=region,
            postcode=chance.choice(postcodes)
            + (f" {chance.digits(1)}{chance.letters(2)}" if self.lettered else ""),
            phone=dialling + chance.digits(7),
        )

    def cells(self, address: Address) -> Record:
        road = f"{address.street} {self.kind.shortened(address.suffix, self.abbreviating)}"
        return {
            "street": f"{address.number} {road} {address.flat}",
            "number": address.number,
            "road": road if self.abbreviating else address.street,
            "city": address.city,
            "region": self.kind.shortened(address.region, self.abbreviating / 2),
            "postcode": address.postcode,
            "phone": address.phone,
        }
