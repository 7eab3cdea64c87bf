"""Invents one table with its true entities, from a seed."""

from dataclasses import dataclass

from training.chance import Chance
from training.errors import ColumnLayout, ErrorModel
from training.kinds.aliases import Aliases
from training.kinds.firms import Firms, Mentions
from training.kinds.kind import Entity, Kind
from training.kinds.people import Households, People, Residents
from training.kinds.places import Places
from training.kinds.products import Products
from training.kinds.wares import Wares
from training.kinds.works import Citations, Recordings

KINDS: dict[type[Kind], float] = {
    People: 29,
    Residents: 12,
    Households: 15,
    Firms: 11,
    Mentions: 11,
    Citations: 18,
    Recordings: 5,
    Products: 25,
    Places: 4,
    Wares: 10,
    Aliases: 7,
}
ACROSS_SOURCES = ("two", "lookup", "several")  # the patterns of duplicates that link sources
SIZES = {(2, 30): 5, (30, 250): 14, (250, 1_200): 72, (1_500, 5_000): 8, (6_000, 16_000): 1}


@dataclass(frozen=True)
class Invented:
    """A table's rows, with the true entity and the source of each."""

    about: str
    rows: list[list[str]]
    entities: list[int]
    sources: list[int]
    clean_sources: bool


class Duplicates:
    """One table's pattern of duplicates."""

    def __init__(self, chance: Chance, pattern: str, size: int) -> None:
        self.chance, self.pattern, self.size = chance, pattern, size
        sources = {"two": 2, "lookup": 2, "several": chance.randint(3, 5)}
        self.sources = sources.get(pattern) or chance.choice([1, 2, 4, 8])
        self.overlap = (
            chance.log_uniform(0.03, 1) if chance.happens(0.45) else chance.uniform(0.5, 1.2)
        )
        self.share = (
            chance.log_uniform(0.002, 0.02)
            if chance.happens(0.3)
            else chance.log_uniform(0.02, 0.5)
        )
        self.mean = chance.log_uniform(0.7, 11)
        self.tail = chance.uniform(0.7, 1.6)
        self.least = chance.log_uniform(1.5, 25)
        self.unknown = chance.log_uniform(0.01, 0.6)
        self.repeats = chance.rate(0.5, 0.02, 0.35)

    def draw(self) -> list[int]:
        """Return the source of each record of a new entity."""
        chance = self.chance
        if self.pattern in ACROSS_SOURCES:
            sources = self._sources_that_have_it()
            # Even a source that is called clean lists some things twice.
            return sources + [max(sources)] * chance.poisson(self.repeats)
        count = 1
        if self.pattern == "few" and chance.happens(self.share):
            count = 2 + chance.poisson(self.mean / 8)
        elif self.pattern == "rare" and chance.happens(max(self.share / 2, 0.01)):
            count = 2 + int(chance.expovariate(2 / self.mean))
        elif self.pattern == "many":
            count = 1 + chance.poisson(self.mean * chance.gammavariate(3, 1 / 3))
        elif self.pattern == "heavy":
            count = min(
                1 + int(self.least * (chance.paretovariate(self.tail) - 1)), self.size // 5 + 1, 400
            )
        return [chance.randrange(self.sources) for _ in range(count)]

    def _sources_that_have_it(self) -> list[int]:
        chance = self.chance
        if self.pattern == "lookup":  # a short list, most of which is in a long one
            if not chance.happens(max(self.share, 0.05)):
                return [0]
            return [1] if chance.happens(self.unknown) else [0, 1]
        present = self.sources - chance.poisson(self.sources / 5 * (self.pattern == "several"))
        count = max(present, 1) if chance.happens(self.overlap) else 1
        return chance.sample(range(self.sources), count)


def invent(seed: int, kinds: dict[type[Kind], float] = KINDS) -> Invented:
    chance = Chance(seed)
    kind_class = chance.choices(list(kinds), list(kinds.values()))[0]
    pattern = chance.choices(list(kind_class.patterns), list(kind_class.patterns.values()))[0]
    sizes = chance.choices(list(SIZES), list(SIZES.values()))[0]
    size = int(chance.log_uniform(*sizes))
    kind = kind_class(chance, size, pattern)
    duplicates = Duplicates(chance, pattern, size)
    errors = ErrorModel(chance, kind, duplicates.sources)
    layout = ColumnLayout(chance, kind)
    first_is_clean, evenly = chance.happens(0.45), chance.happens(0.5)
    copying = chance.uniform(0, 0.6) if pattern == "heavy" or chance.happens(0.2) else 0

    invented_entities: list[Entity] = []
    records: list[tuple[list[str], int, int]] = []
    while len(records) < size:
        invented_entities.append(kind.entity(invented_entities))
        earlier: list[list[str]] = []
        for source in duplicates.draw():
            severity = (
                0 if first_is_clean and not earlier else 1 if evenly else chance.expovariate(1)
            )
            cells = errors.corrupt(kind.record(invented_entities[-1], source), source, severity)
            if earlier and chance.happens(copying):  # taken from another record, errors and all
                cells = [
                    old if chance.happens(0.8) else new
                    for old, new in zip(chance.choice(earlier), cells, strict=True)
                ]
            earlier.append(cells)
            records.append(
                (layout.row(cells, len(invented_entities)), len(invented_entities), source)
            )
    chance.shuffle(records)
    rows, entities, sources = map(list, zip(*records, strict=True))
    clean = pattern in ACROSS_SOURCES and chance.happens(0.6)
    return Invented(f"{kind_class.__name__} {pattern}", rows, entities, sources, clean)
