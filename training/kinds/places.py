"""Places, many of which share a name or lie side by side."""

from typing import ClassVar

from training.chance import Chance, phrase
from training.kinds.kind import Entity, Kind, Record


class Places(Kind):
    patterns: ClassVar = {"none": 4, "few": 12, "two": 25, "several": 55, "many": 4}
    typo_scale = 0.1

    def __init__(self, chance: Chance, size: int, pattern: str) -> None:
        super().__init__(chance, size, pattern)
        self.names = chance.vocabulary(chance.log_uniform(3_000, 60_000), chance.uniform(0.3, 0.7))
        self.regions = chance.vocabulary(chance.log_uniform(10, 200))
        self.types = chance.vocabulary(12)
        self.columns = ["name", "latitude", "longitude", *chance.subset(region=0.3, type=0.3)]
        self.essential = ("name",)
        self.unplaced = chance.rate(0.7, 0.03, 0.4)
        self.error = chance.log_uniform(0.001, 0.03)
        self.qualified = [chance.choice([0, 0.3, 0.9]) for _ in range(8)]
        self.namesakes = chance.rate(0.8, 0.01, 0.1)
        self.next_door = chance.rate(0.7, 0.02, 0.3)

    def entity(self, earlier: list[Entity]) -> Entity:
        chance = self.chance
        place: Entity = {
            "name": phrase(self.names, chance.choice([1, 1, 1, 2]))
            + phrase(self.types, chance.poisson(0.25)),
            "at": (chance.uniform(-40, 65), chance.uniform(-125, 150)),
            "region": self.regions(),
            "type": self.types(),
        }
        if earlier and chance.happens(self.namesakes):
            place["name"] = chance.choice(earlier)["name"]
        elif earlier and chance.happens(self.next_door):
            other = chance.choice(earlier)
            place |= {
                "at": tuple(chance.gauss(x, 0.1) for x in other["at"]),
                "region": other["region"],
            }
        return place

    def record(self, entity: Entity, source: int) -> Record:
        chance = self.chance
        name = entity["name"]
        region = self.shortened(entity["region"], 0.4)
        if chance.happens(self.qualified[source]):
            name = [*name, region]
        at = (
            ["", ""]
            if chance.happens(self.unplaced)
            else [f"{chance.gauss(x, self.error):.4f}" for x in entity["at"]]
        )
        return {
            "name": " ".join(name),
            "latitude": at[0],
            "longitude": at[1],
            "region": entity["region"],
            "type": entity["type"],
        }
