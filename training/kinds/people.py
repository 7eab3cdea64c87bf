"""People: they move and marry, and share names and homes with others."""

from dataclasses import replace
from typing import ClassVar

from training.chance import Chance
from training.kinds.kind import Entity, Geography, Kind, Record

PERSONAL = {"born", "email", "licence"}


class People(Kind):
    patterns: ClassVar = {"none": 4, "few": 30, "two": 12, "several": 8, "many": 45, "heavy": 4}
    typo_scale, run_together, crowding = 1.0, 0.2, 0.3

    def __init__(self, chance: Chance, size: int, pattern: str) -> None:
        super().__init__(chance, size, pattern)
        self.geography = Geography(self)
        self.given = chance.vocabulary(self.choices(150, 6_000, 0.62), chance.uniform(0.6, 1.1))
        self.family = chance.vocabulary(self.choices(300, 50_000, 0.8), chance.uniform(0.4, 0.95))
        self.trades = chance.vocabulary(chance.log_uniform(5, 300))
        self.hosts = chance.vocabulary(chance.log_uniform(3, 3_000))
        names = chance.choice(
            [["first", "last"]] * 4
            + [["first", "middle", "last"]] * 3
            + [["name"]] * 3
            + [["name", "first", "last"]]
        )
        street = chance.choice([["street"]] * 5 + [["number", "road"]] * 2 + [[]] * 2)
        others = chance.subset(
            city=0.8, region=0.5, postcode=0.75, born=0.65, phone=0.45, email=0.4
        )
        others += chance.subset(licence=0.4, sex=0.2, trade=0.15, box=0.1 * bool(street))
        if chance.happens(0.15):
            others = (
                others[:1] if street and chance.happens(0.5) else [] if street else ["born", "city"]
            )
        elif not street and not {"born", "email", "licence", "phone"} & set(others):
            others += ["born", "city"]
        if self.crowded:
            others += ["born", *chance.subset(phone=0.6, email=0.6, city=0.8)]
        self.columns = list(dict.fromkeys([*names, *street, *others]))
        rich = min(1.0, (len(others) + 1) / 5) ** 2
        self.essential = tuple(names) if rich < 0.5 else ("name",)
        self.gaps = {
            name: rich * chance.rate(0.55, 0.03, 0.6)
            for name in (*sorted(PERSONAL), "phone", "trade")
        }
        self.gaps["box"] = 0.65

        restless = pattern == "many" and chance.happens(0.4) and street and PERSONAL & set(others)
        self.moves = chance.uniform(0.5, 3.5) if restless else rich * chance.rate(0.45, 0.03, 0.5)
        self.housemates = chance.rate(0.85, 0.02, 0.7) if street else chance.rate(0.3, 0.01, 0.1)
        self.same_family = chance.uniform(0.1 if restless else 0.6, 1)
        self.neighbours = chance.rate(0.4, 0.05, 0.6)
        self.namesakes = (
            chance.rate(0.5, 0.005, 0.04) if PERSONAL & set(others) and not restless else 0
        )
        self.initials = rich * chance.rate(0.55, 0.02, 0.2)
        self.nicknames = chance.rate(0.6, 0.01, 0.25)
        self.marriages = rich * chance.rate(0.4, 0.02, 0.25)
        self.reversed = chance.choice([0, 0, 0.1, 1])
        self.middles = chance.choice([0, 0, 0.5, 0.9])
        self.middle_initials = chance.choice([0, 0.5, 1])
        self.years = int(chance.log_uniform(2, 200))
        self.odd_dates = chance.rate(0.45, 0.05, 0.6)
        self.own_phones = chance.choice([0, 0.6, 1])
        self.only_years = chance.happens(0.12) and not self.crowded
        self.odd_formats = chance.happens(0.6)
        self.licence_length = chance.randint(6, 10)

    def entity(self, earlier: list[Entity]) -> Entity:
        chance = self.chance
        person: Entity = {
            "first": self.given(),
            "middle": self.given()
            if "middle" in self.columns or chance.happens(self.middles)
            else "",
            "last": [self.family()],
            "born": self._date(),
            "homes": [self.geography.address() for _ in range(1 + chance.poisson(self.moves))],
            "phone": chance.digits(10) if chance.happens(self.own_phones) else "",
            "licence": chance.digits(self.licence_length),
            "sex": chance.choice(["female", "male"]),
            "trade": self.trades(),
        }
        telling = len(PERSONAL & set(self.columns)) + (
            "phone" in self.columns and self.own_phones == 1
        )
        if earlier and chance.happens(self.housemates):
            other = earlier[-1]
            shared_homes = chance.sample(other["homes"], 1 + chance.randrange(len(other["homes"])))
            person["homes"][: len(shared_homes)] = shared_homes
            if chance.happens(self.same_family):
                person["last"] = other["last"][:1]
                if telling > 1 and chance.happens(0.08 * telling):
                    twin, junior = {"born": other["born"]}, {"first": other["first"]}
                    rhyming = {"first": chance.letters(1) + other["first"][1:]}
                    person |= chance.choice([twin, twin, junior, junior, rhyming])
                    person["middle"] = chance.choice([person["middle"], other["middle"]])
        elif earlier and chance.happens(self.neighbours):
            person["homes"][0] = replace(
                earlier[-1]["homes"][0], number=chance.digits(3), phone=chance.digits(10)
            )
        elif earlier and chance.happens(self.namesakes):
            person |= {part: earlier[-1][part] for part in ("first", "last")}
        if chance.happens(self.marriages):
            person["last"] = [*person["last"], self.family()]
        first = person["first"]
        last = person["last"][0]
        number = chance.digits(2)
        handle = chance.choice(
            [
                f"{first}.{last}",
                f"{first}.{last}{number}",
                f"{first[0]}{last}{number}",
                first + number,
            ]
        )
        return person | {"email": f"{handle}@{self.hosts()}.{chance.choice(['com', 'com', 'org'])}"}

    def record(self, entity: Entity, source: int) -> Record:
        chance = self.chance
        home = self.chance.choice(entity["homes"])
        first = self.shortened(entity["first"], self.nicknames)
        last = chance.choice(entity["last"])
        first = first[0] if chance.happens(self.initials) else first
        last = last[0] if chance.happens(self.initials / 4) else last
        middle = entity["middle"][:1] if chance.happens(self.middle_initials) else entity["middle"]
        middle = "" if chance.happens(0.15) else middle
        born = entity["born"][:4] if self.only_years else entity["born"]
        if chance.happens(self.odd_dates):
            serial = str(int(entity["born"].replace("-", "")) % 39_989)
            misremembered = str(int(born[:4]) + chance.choice([-1, 0, 1])) + self._date()[4:]
            born = chance.choice([born[:4], serial] if self.odd_formats else [misremembered])
        return self.geography.cells(home) | {
            "first": first,
            "middle": middle,
            "last": last,
            "name": f"{last}, {first} {middle}"
            if chance.happens(self.reversed)
            else f"{first} {middle} {last}",
            "born": born,
            "phone": entity["phone"] or home.phone,
            "box": f"po box {home.phone[-4:]} {home.city} {home.region} {home.postcode}",
            "trade": self.trades() if chance.happens(0.2) else entity["trade"],
            **{name: entity[name] for name in ("email", "licence", "sex")},
        }

    def _date(self) -> str:
        chance = self.chance
        year = 2005 - chance.randrange(self.years)
        return f"{year}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"


class Residents(People):
    """Address histories: a person turns up at many homes, often with nothing else but a name."""

    patterns: ClassVar = {"many": 1}
    run_together, crowding = 0.6, 0

    def __init__(self, chance: Chance, size: int, pattern: str) -> None:
        super().__init__(chance, size, pattern)
        names = chance.choice([["first", "middle", "last"], ["name"], ["name"], ["first", "last"]])
        home = ["street", "city", *chance.subset(region=0.85, postcode=0.9, box=0.5)]
        personal = chance.subset(licence=0.75, born=0.75, phone=0.4, email=0.1)
        self.columns = [*names, *home, *personal]
        self.essential = tuple(names)
        self.gaps = {name: chance.uniform(0.2, 0.8) for name in (*personal, "box")}
        self.given = chance.vocabulary(chance.log_uniform(500, 6_000), chance.uniform(0.6, 0.95))
        self.family = chance.vocabulary(chance.log_uniform(3_000, 50_000), chance.uniform(0.4, 0.8))
        self.moves = chance.uniform(0.7, 4.5)
        self.namesakes = 0
        self.housemates = chance.uniform(0.05, 0.8)
        self.same_family = chance.uniform(0.2, 1)
        self.middles = chance.uniform(0.3, 1)
        self.reversed = chance.choice([0, 0, 0, 0.1, 1])
        self.initials = chance.log_uniform(0.02, 0.25)
        self.marriages = chance.rate(0.7, 0.03, 0.25)
        self.odd_dates = chance.uniform(0, 0.8)
        self.odd_formats = True
        self.years = chance.randint(30, 90)
        self.own_phones = chance.choice([0, 0, 1])


class Households(People):
    """A roll or a mailing list: whole families, whose members differ in little but a first name."""

    patterns: ClassVar = {"none": 26, "few": 38, "two": 20, "many": 16}
    run_together, crowding = 0.1, 0

    def __init__(self, chance: Chance, size: int, pattern: str) -> None:
        super().__init__(chance, size, pattern)
        names = chance.choice([["first", "last"], ["last", "first", "middle"], ["name"]])
        street = chance.choice([["street"], ["number", "road"]])
        others = chance.subset(city=0.4, postcode=0.4, phone=0.2, sex=0.15)
        if chance.happens(0.45):  # the more that a family shares, the more alike its members look
            others = [
                "city",
                *chance.subset(region=0.7, postcode=0.9, phone=0.8, email=0.7, born=0.8),
            ]
        self.columns = [*names, *street, *others]
        self.essential = tuple(names)
        self.gaps = {}
        self.housemates = chance.log_uniform(0.12, 0.8)
        self.same_family = chance.uniform(0.7, 1)
        self.namesakes = self.marriages = self.own_phones = 0
        self.moves = chance.rate(0.7, 0.05, 0.4) * bool(PERSONAL & set(others))
        self.initials = chance.rate(0.3, 0.01, 0.05)
        self.nicknames = chance.rate(0.4, 0.01, 0.1)
        self.middle_initials = chance.choice([0.5, 1, 1])
        self.alike_names = chance.rate(0.5, 0.02, 0.12)
        self.gaps["first"] = chance.rate(0.5, 0.01, 0.15)

    def entity(self, earlier: list[Entity]) -> Entity:
        """Some people get nearly a relative's first name, or the same with another middle name."""
        person = super().entity(earlier)
        chance = self.chance
        if earlier and person["last"] == earlier[-1]["last"] and chance.happens(self.alike_names):
            name = earlier[-1]["first"]
            alike = [
                name[:-1] + chance.letters(1),
                name + chance.letters(2),
                name[:2] + self.given(),
            ]
            if "middle" in self.columns:
                alike.append(name)
            person["first"] = chance.choice(alike)
        return person
