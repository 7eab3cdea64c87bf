"""Product listings. Variants differ in a size or a letter, and each seller writes its own way."""

from typing import ClassVar

from training.chance import Chance, phrase
from training.kinds.kind import Entity, Kind, Record


class Products(Kind):
    patterns: ClassVar = {"none": 2, "few": 8, "two": 45, "several": 5, "many": 12, "heavy": 28}
    typo_scale = 0.1

    def __init__(self, chance: Chance, size: int, pattern: str) -> None:
        super().__init__(chance, size, pattern)
        self.narrow = pattern == "heavy" and chance.happens(
            0.75
        )  # all of one sort, from a few makers
        self.brands = chance.vocabulary(
            chance.log_uniform(4, 25) if self.narrow else chance.log_uniform(20, 600)
        )
        self.terms = chance.vocabulary(
            chance.log_uniform(25, 200) if self.narrow else chance.log_uniform(300, 8_000), 0.9
        )
        self.prose = chance.vocabulary(chance.log_uniform(2_000, 20_000), 1.05, short=10)
        self.patter = [
            phrase(chance.vocabulary(chance.log_uniform(20, 800), 1.0), 300) for _ in range(8)
        ]
        self.sellers = chance.choice([1, 3, 10]) if pattern in ("heavy", "many", "few") else 1
        self.templated = chance.choice([0, 0.5, 0.9, 0.9])
        self.featured = chance.log_uniform(0.2, 4)
        self.slogans = [
            chance.choices(self.patter[n % 8], k=chance.poisson(3) * chance.happens(0.4))
            for n in range(40)
        ]
        self.notices = [phrase(self.prose, 30) for _ in range(8)]
        self.small_print = [chance.rate(0.4, 0.1, 0.6) for _ in range(8)]
        self.repeats_title = [chance.choice([0.1, 0.5, 1]) for _ in range(8)]
        self.sizes = [
            f"{2**power} {unit}"
            for unit in ("gb", "kg", "ml")[: 1 if self.narrow else 3]
            for power in range(2, 9)
        ]
        self.colours = chance.vocabulary(8)
        self.sorts = chance.vocabulary(3 if self.narrow else 80)
        described = 0.25 if pattern in ("heavy", "many") else 0.75
        self.columns = [
            "title",
            *chance.subset(
                description=described,
                brand=0.55,
                price=0.7,
                size=0.2 + 0.3 * self.narrow,
                model=0.12,
                sort=0.15,
            ),
        ]
        self.essential = ("title",)
        self.made: set[object] = set()
        self.gaps = {name: chance.rate(0.7, 0.05, 0.6) for name in self.columns[1:]}
        self.coded = chance.choice([0, 0, 0.3, 0.9, 1, 1])
        self.variants = chance.uniform(0.15, 0.75) + 0.15 * self.narrow
        self.sized = 1 if self.narrow and chance.happens(0.5) else chance.choice([0.2, 0.5, 1])
        self.shows_code = [chance.uniform(0.35, 1) for _ in range(8)]
        self.keeps = chance.uniform(0.7, 0.97)
        self.chatter = [chance.log_uniform(0.2, 6) for _ in range(8)]
        self.lengths = [chance.choice([0, 8, 20, 40]) for _ in range(8)]
        self.shared_copy = chance.choice([0, 0.2, 0.6])
        self.stock_numbers = [chance.rate(0.35, 0.1, 0.8) for _ in range(8)]
        self.price_spread = chance.log_uniform(0.03, 0.3)
        self.shuffles = chance.rate(0.6, 0.1, 0.8)

    def entity(self, earlier: list[Entity]) -> Entity:
        chance = self.chance
        product: Entity = {
            "brand": self.brands(),
            "line": phrase(self.terms, 1 + chance.poisson(1 if self.narrow else 2)),
            "sort": self.sorts(),
            "range": chance.random(),
            "features": [
                chance.choice([self.terms(), self.terms(), f"{5 * chance.randint(1, 30)} mhz"])
                for _ in range(chance.poisson(self.featured))
            ],
            "size": chance.choice(self.sizes) if chance.happens(self.sized) else "",
            "edition": chance.choice(["", self.colours(), str(chance.randint(2, 12))]),
            "model": chance.letters(chance.randint(1, 4))
            + chance.digits(chance.randint(2, 4))
            + chance.letters(chance.poisson(0.7)),
            "coded": chance.happens(self.coded),
            "price": chance.log_uniform(8, 900),
            "copy": [self._copy(length) for length in self.lengths],
        }
        if earlier and chance.happens(self.variants):
            variant = self._variant(chance.choice(earlier[-40:]))
            product = product if _identity(variant) in self.made else variant
        self.made.add(_identity(product))
        return product

    def _variant(self, other: Entity) -> Entity:
        chance = self.chance
        model = other["model"]
        at = chance.randrange(len(model) // 2, len(model))
        changed = chance.digits(1) if model[at].isdigit() else chance.letters(1)
        variant = other | {
            "model": model[:at] + changed * (1 + (changed == model[at])) + model[at + 1 :],
            "price": other["price"] * chance.log_uniform(0.6, 1.7),
            "copy": [
                [word if chance.happens(0.85) else self.prose() for word in copy]
                for copy in other["copy"]
            ],
        }
        change = chance.choice(
            ["size", "size", "edition", "line", "model" if other["coded"] else "line"]
        )
        if change == "size" and other["size"]:
            variant["size"] = chance.choice([size for size in self.sizes if size != other["size"]])
        elif change == "line":
            variant["line"] = [*other["line"][: chance.randint(1, 3)], self.terms()]
        elif change != "model":
            variant["edition"] = chance.choice([self.terms(), str(chance.randint(13, 99))])
        return variant

    def _copy(self, length: int) -> list[str]:
        return [
            self.chance.choice([self.terms, self.prose, self.prose])()
            for _ in range(int(length * self.chance.uniform(0.4, 1.4)))
        ]

    def record(self, entity: Entity, source: int) -> Record:
        chance = self.chance
        model = entity["model"]
        # A seller who fills in a template writes a whole range of products in just one way.
        seller = source + 8 * chance.randrange(self.sellers)
        style = Chance(f"{seller} {entity['range']}") if chance.happens(self.templated) else chance
        words = [word for word in entity["line"] if style.happens(self.keeps)]
        words = [self.shortened(word, 0.03) for word in words]
        words += [entity[part] for part in ("edition", "size") if style.happens(self.keeps**0.3)]
        words += [word for word in (entity["sort"], *entity["features"]) if style.happens(0.55)]
        words += style.choices(
            self.patter[source], k=int(style.expovariate(1 / self.chatter[source]))
        )
        if style.happens(self.shuffles):
            style.shuffle(words)
        if entity["coded"] and style.happens(self.shows_code[source]):
            spellings = [model] * 5 + [f"{model[:2]} {model[2:]}", model + style.letters(2)]
            words.insert(len(words) if source % 2 else 0, style.choice(spellings))
        if style.happens(self.stock_numbers[source]):
            number = chance.letters(chance.poisson(0.7)) + chance.digits(chance.randint(4, 7))
            words.insert(0 if seller % 3 == 1 else len(words), number)
        slogan = self.slogans[seller % len(self.slogans)] if style.happens(0.7) else []
        if style.happens(0.85):
            words.insert(0, entity["brand"])
        title = " ".join(slogan + words if seller % 4 == 3 else words + slogan)

        copy = entity["copy"][0 if chance.happens(self.shared_copy) else source]
        if chance.happens(self.small_print[source]):
            copy = [word for word in self.notices[source] if chance.happens(0.7)]
        price = entity["price"] * chance.lognormvariate(0, self.price_spread)
        description = copy[: self.lengths[source] + 5]
        if chance.happens(self.repeats_title[source]):
            description = [title, *description]
        return {
            "title": title,
            "description": " ".join(description),
            "price": f"{price:.0f}.{chance.choice(['99', '99', '95', chance.digits(2)])}",
            **{name: entity[name] for name in ("brand", "size", "model", "sort")},
        }


def _identity(product: Entity) -> object:
    """Return everything that a listing could show to tell this product from another."""
    shown = product["brand"], product["size"], product["edition"], *product["line"]
    return shown, product["coded"] and product["model"]
