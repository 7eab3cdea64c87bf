"""Organisations: listed at an address, or mentioned in passing many times over."""

from dataclasses import replace
from typing import ClassVar

from training.chance import Chance, phrase
from training.kinds.kind import Entity, Geography, Kind, Record


class Firms(Kind):
    """Shops, restaurants and suppliers. A branch of a chain is a thing of its own."""

    patterns: ClassVar = {"none": 6, "few": 35, "two": 35, "several": 10, "many": 14}

    def __init__(self, chance: Chance, size: int, pattern: str) -> None:
        super().__init__(chance, size, pattern)
        self.geography = Geography(self)
        self.coined = chance.vocabulary(chance.log_uniform(2_000, 60_000), chance.uniform(0.2, 0.7))
        self.trade_words = chance.vocabulary(chance.log_uniform(20, 400), 1.0, short=2)
        self.legal_forms = chance.vocabulary(5)
        self.categories = chance.vocabulary(chance.log_uniform(5, 100))
        self.trades = [
            phrase(self.trade_words, chance.poisson(chance.uniform(0.5, 3)))
            for _ in range(int(chance.log_uniform(8, 600)))
        ]
        self.columns = ["name"]
        if chance.happens(0.8):
            self.columns += chance.subset(
                street=0.9, city=0.85, region=0.3, postcode=0.4, phone=0.6, category=0.6
            )
        located = "street" in self.columns
        self.essential = ("name",)
        self.branches = located * chance.rate(0.7, 0.01, 0.15)
        self.next_door = located * chance.rate(0.8, 0.01, 0.15)
        self.legal = chance.choice([0, 0.5, 1])
        self.additions = chance.rate(0.8, 0.05, 0.4)
        self.recategorised = chance.uniform(0, 0.8)
        self.directions = chance.rate(0.4, 0.05, 0.5)

    def entity(self, earlier: list[Entity]) -> Entity:
        chance = self.chance
        name = phrase(self.coined, chance.choice([1, 1, 2])) + chance.choice(self.trades)
        firm: Entity = {
            "name": chance.sample(name, len(name)) if chance.happens(0.2) else name,
            "form": self.legal_forms() if chance.happens(self.legal) else "",
            "address": self.geography.address(),
            "category": self.categories(),
        }
        if earlier and chance.happens(self.branches):
            firm |= {part: earlier[-1][part] for part in ("name", "category")}
        elif earlier and chance.happens(self.next_door):
            address = earlier[-1]["address"]
            firm["address"] = (
                address
                if chance.happens(0.5)
                else replace(address, phone=address.phone[:6] + chance.digits(4))
            )
        return firm

    def record(self, entity: Entity, source: int) -> Record:
        chance = self.chance
        cells = self.geography.cells(entity["address"])
        name = [self.shortened(word, 0.03) for word in entity["name"]]
        if entity["form"] and chance.happens(0.8):
            name.append(self.shortened(entity["form"], 0.4))
        if chance.happens(self.additions):
            name.append(chance.choice([self.trade_words(), cells["city"]]))
        if chance.happens(self.directions):
            cells["street"] += f" near {self.geography.streets()} {self.geography.suffixes()}"
        if chance.happens(self.directions / 2):
            cells["city"] = self.geography.address().city
        category = self.categories() if chance.happens(self.recategorised) else entity["category"]
        return cells | {"name": " ".join(name), "category": category}


class Mentions(Kind):
    """Institutions as papers and filings name them. The other columns describe the document."""

    patterns: ClassVar = {"heavy": 85, "many": 15}

    def __init__(self, chance: Chance, size: int, pattern: str) -> None:
        super().__init__(chance, size, pattern)
        self.geography = Geography(self)
        self.coined = chance.vocabulary(chance.log_uniform(1_000, 30_000), 0.4)
        self.common = chance.vocabulary(chance.log_uniform(15, 150), 1.2, short=2)
        self.subjects = chance.vocabulary(chance.log_uniform(10, 80))
        self.people = chance.vocabulary(20_000, 0.6)
        self.codes = chance.vocabulary(chance.log_uniform(60, 800))
        self.columns = ["name"]
        self.essential = ("name",)
        self.inline = chance.happens(0.5)
        if not self.inline:
            self.columns += chance.subset(
                people=0.7, codes=0.7, latitude=0.5, city=0.4, subject=0.3, year=0.3
            )
            if "latitude" in self.columns:
                self.columns.append("longitude")
        self.gaps = {name: chance.rate(0.6, 0.05, 0.5) for name in self.columns[1:]}
        self.units = self.inline * chance.uniform(0.1, 0.8)
        self.acronyms = chance.rate(0.6, 0.02, 0.2)
        self.sites = chance.uniform(0, 1 if self.inline else 4)
        self.relatives = chance.rate(0.7, 0.03, 0.25)
        self.civic = chance.rate(0.6, 0.1, 0.7)  # named after its town, as others there are
        self.list_length = chance.log_uniform(1.5, 10)
        self.variety = chance.uniform(0.05, 0.35)

    def entity(self, earlier: list[Entity]) -> Entity:
        chance = self.chance
        sites = [self.geography.address() for _ in range(1 + chance.poisson(self.sites))]
        name = phrase(self.coined, chance.choice([1, 1, 2])) + phrase(
            self.common, chance.poisson(1.5)
        )
        if chance.happens(self.civic):
            name = [sites[0].city, *phrase(self.common, 1 + chance.poisson(1))]
        chance.shuffle(name)
        if earlier and chance.happens(self.relatives):
            name = [
                *chance.choice(earlier)["name"][:3],
                chance.choice([self.coined, self.subjects])(),
            ]
        while any(set(name) == set(other["name"]) for other in earlier):
            name.append(self.common())
        return {
            "name": name,
            "sites": [(site, chance.uniform(35, 60), chance.uniform(-10, 30)) for site in sites],
            "staff": [
                " ".join(phrase(self.people, 2)) for _ in range(int(chance.log_uniform(10, 300)))
            ],
            "codes": phrase(self.codes, 12),
        }

    def record(self, entity: Entity, source: int) -> Record:
        chance = self.chance
        site, latitude, longitude = chance.choice(entity["sites"])
        rare = max(entity["name"], key=len)
        name = [
            self.shortened(word, self.variety / 3)
            for word in entity["name"]
            if word == rare or not chance.happens(self.variety / 3)
        ]
        if len(name) > 2 and chance.happens(self.acronyms):
            name = ["".join(word[0] for word in name), *(name if chance.happens(0.4) else [])]
        name += phrase(self.common, chance.poisson(self.variety))
        if chance.happens(self.units):
            name = ["dept", "of", *phrase(self.subjects, chance.randint(1, 3)), *name]
        if self.inline:
            cells = self.geography.cells(site)
            name += [
                cells[part]
                for part in chance.subset(street=0.12, city=0.6, region=0.5, postcode=0.15)
            ]
        listed = 1 + int(chance.expovariate(1 / self.list_length))
        return {
            "name": " ".join(name),
            "people": "; ".join(chance.choices(entity["staff"], k=listed)),
            "codes": " ".join(
                f"{code[:2]}{len(code)}{code[-1]}"
                for code in chance.choices(entity["codes"], k=listed)
            ),
            "latitude": f"{latitude:.4f}",
            "longitude": f"{longitude:.4f}",
            "city": site.city,
            "subject": self.subjects(),
            "year": str(chance.randint(1990, 2020)),
        }
