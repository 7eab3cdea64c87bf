"""Places, many of which share a name or lie side by side."""

from typing import ClassVar

from training.chance import Chance, phrase
from training.kinds.kind import Entity, Kind, Record


class Places(Kind):
    patterns: ClassVar = {"none": 4, "few": 12, "two": 25, "several": 55, "many": 4}
    slips = 0.1

    def __init__(self, chance: Chance, size: int, pattern: str) -> None:
        super().__init__(chance, size, pattern)
        self.names = chance.vocabulary(chance.scale(3_000, 60_000), chance.uniform(0.3, 0.7))
        self.regions, self.types = chance.vocabulary(chance.scale(10, 200)), chance.vocabulary(12)
        self.columns = ["name", "latitude", "longitude", *chance.some(region=0.3, type=0.3)]
        self.essential = ("name",)
        self.unplaced, self.error = chance.rate(0.7, 0.03, 0.4), chance.scale(0.001, 0.03)
        self.qualified = [chance.choice([0, 0.3, 0.9]) for _ in range(8)]
        self.namesakes, self.next_door = chance.rate(0.8, 0.01, 0.1), chance.rate(0.7, 0.02, 0.3)

    def entity(self, earlier: list[Entity]) -> Entity:
        chance = self.chance
        place: Entity = {
            "name": phrase(self.names, chance.choice([1, 1, 1, 2]))
            + phrase(self.types, chance.count(0.25)),
            "at": (chance.uniform(-40, 65), chance.uniform(-125, 150)),
            "region": self.regions(),
            "type": self.types(),
        }
        if earlier and chance.odds(self.namesakes):
            place["name"] = chance.choice(earlier)["name"]
        elif earlier and chance.odds(self.next_door):
            other = chance.choice(earlier)
            place |= {
                "at": tuple(chance.gauss(x, 0.1) for x in other["at"]),
                "region": other["region"],
            }
        return place

    def record(self, entity: Entity, source: int) -> Record:
        chance = self.chance
        name = entity["name"] + [self.shortened(entity["region"], 0.4)] * chance.odds(
            self.qualified[source]
        )
        at = (
            ["", ""]
            if chance.odds(self.unplaced)
            else [f"{chance.gauss(x, self.error):.4f}" for x in entity["at"]]
        )
        return {
            "name": " ".join(name),
            "latitude": at[0],
            "longitude": at[1],
            "region": entity["region"],
            "type": entity["type"],
        }
