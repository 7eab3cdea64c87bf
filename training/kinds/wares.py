"""A marketplace's listings, whose titles are padded with the words of their whole category."""

from dataclasses import dataclass
from typing import ClassVar

from training.chance import Chance, phrase
from training.kinds.kind import Entity, Kind, Record


@dataclass(frozen=True)
class Category:
    """The words that listings of different wares have in common."""

    nouns: list[str]
    traits: list[str]
    fits: list[str]  # the models that an accessory suits, which its title lists


class Wares(Kind):
    patterns: ClassVar = {"none": 3, "few": 15, "many": 55, "heavy": 7, "two": 12, "several": 8}
    typo_scale = 0.1

    def __init__(self, chance: Chance, size: int, pattern: str) -> None:
        super().__init__(chance, size, pattern)
        self.praise = chance.vocabulary(chance.log_uniform(40, 600), 1.0)
        self.brands = chance.vocabulary(chance.log_uniform(100, 5_000), 0.7)
        self.coined = chance.vocabulary(chance.log_uniform(2_000, 30_000), 0.7)
        self.terms = chance.vocabulary(chance.log_uniform(1_000, 10_000), 0.7)
        self.accessories = chance.rate(0.5, 0.03, 0.25)
        count = 2 + int(size / chance.log_uniform(12, 120))
        self.categories = [self._category() for _ in range(count)]
        self.category_rank = chance.zipf(count - 1, chance.uniform(0.4, 0.9))
        self.columns = ["title", *chance.subset(price=0.3, brand=0.15)]
        self.essential = ("title",)
        self.branded = chance.uniform(0.3, 0.9)
        self.siblings = chance.uniform(0.1, 0.5)
        self.copied = chance.uniform(0.1, 0.6)
        self.keeps = chance.uniform(0.6, 0.9)
        self.padding = chance.log_uniform(1, 5)

    def _category(self) -> Category:
        chance = self.chance
        models = chance.randint(15, 50) * chance.happens(self.accessories)
        return Category(
            nouns=phrase(self.terms, chance.randint(1, 3)),
            traits=phrase(self.terms, int(chance.log_uniform(8, 60))),
            fits=[chance.letters(1) + chance.digits(chance.randint(1, 2)) for _ in range(models)],
        )

    def entity(self, earlier: list[Entity]) -> Entity:
        chance = self.chance
        category = self.categories[self.category_rank()]
        brand = self.brands() if chance.happens(self.branded) else ""
        name = phrase(self.coined, 1 + chance.poisson(0.7))
        if earlier and chance.happens(self.siblings):
            other = chance.choice(earlier)
            category, brand, name = other["category"], other["brand"], name + other["name"][1:2]
        if chance.happens(0.3):
            name.append(f"{10 * chance.randint(1, 50)} {chance.choice(['g', 'ml', 'cm'])}")
        ware: Entity = {
            "category": category,
            "brand": brand,
            "name": name,
            "traits": chance.choices(category.traits, k=1 + chance.poisson(2)),
            "fits": chance.sample(
                category.fits, int(len(category.fits) * chance.uniform(0.2, 0.7))
            ),
            "price": chance.log_uniform(2, 90),
        }
        return ware | {"title": self._title(ware, keeps=1)}

    def record(self, entity: Entity, source: int) -> Record:
        chance = self.chance
        is_copied = chance.happens(self.copied)
        return {
            "title": entity["title"] if is_copied else self._title(entity, self.keeps),
            "price": f"{entity['price'] * chance.lognormvariate(0, 0.25):.2f}",
            "brand": entity["brand"],
        }

    def _title(self, ware: Entity, keeps: float) -> str:
        """Return one seller's title, which has each of the ware's own words with `keeps`."""
        chance, category = self.chance, ware["category"]
        parts = [[ware["brand"]], category.nouns, ware["name"], ware["traits"], ware["fits"]]
        parts = [[word for word in part if chance.happens(keeps)] for part in parts]
        parts.append(chance.choices(category.traits, k=chance.poisson(self.padding / 2)))
        parts.append(phrase(self.praise, chance.poisson(self.padding / 2)))
        if chance.happens(0.5):
            chance.shuffle(parts)
        return " ".join(word for part in parts for word in part)
