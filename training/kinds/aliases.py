"""Bare names of one class of things, such as schools, and the other names that they go by."""

from typing import ClassVar

from training.chance import Chance, phrase
from training.kinds.kind import Entity, Kind, Record


class Aliases(Kind):
    """A name has words of its own, words of its class, and perhaps a place or a year."""

    patterns: ClassVar = {"lookup": 70, "two": 30}
    typo_scale = 0.15

    def __init__(self, chance: Chance, size: int, pattern: str) -> None:
        super().__init__(chance, size, pattern)
        self.own = chance.vocabulary(size * chance.log_uniform(1, 8) + 50, chance.uniform(0.4, 0.8))
        self.places = chance.vocabulary(size + 50, 0.7)
        self.class_words = chance.vocabulary(chance.log_uniform(10, 120), 1.2, short=1)
        self.classes = [
            phrase(self.class_words, 1 + chance.poisson(0.8))
            for _ in range(int(chance.log_uniform(5, 150)))
        ]
        self.class_rank = chance.zipf(len(self.classes) - 1, chance.uniform(0.9, 1.5))
        self.columns = ["name"]
        self.essential = ("name",)
        self.placed = chance.uniform(0.05, 0.4)
        self.dated = chance.rate(0.25, 0.3, 1)
        self.siblings = chance.log_uniform(0.03, 0.4)
        self.renamed = chance.log_uniform(0.02, 0.2)
        self.made: set[frozenset[str]] = set()

    def entity(self, earlier: list[Entity]) -> Entity:
        chance = self.chance
        thing: Entity = {
            "year": [str(chance.randint(1950, 2020))] * chance.happens(self.dated),
            "own": phrase(self.own, 1 + chance.poisson(0.6)),
            "class": self.classes[self.class_rank()],
            "place": phrase(self.places, chance.randint(1, 2) * chance.happens(self.placed)),
        }
        if earlier and chance.happens(self.siblings):
            other = chance.choice(earlier)
            differing = "year" if other["year"] else chance.choice(["class", "place"])
            thing = other | {differing: thing[differing] or [self.places()]}
        words = frozenset(word for part in thing.values() for word in part)
        if words in self.made:
            return self.entity(earlier)
        self.made.add(words)
        return thing

    def record(self, entity: Entity, source: int) -> Record:
        chance = self.chance
        for _ in range(source * (1 + chance.poisson(0.4))):
            entity = entity | self._rewording(entity)
        return {"name": " ".join(word for part in entity.values() for word in part)}

    def _rewording(self, thing: Entity) -> Entity:
        """Return one part of a name, as another source might have it."""
        chance = self.chance
        if chance.happens(self.renamed):
            return {"own": phrase(self.own, chance.randint(1, 2))}
        *first, last = thing["own"]
        return chance.choice(
            [
                {"class": self.classes[self.class_rank()]},
                {"class": [self.class_words(), *thing["class"]]},
                {"class": thing["class"][1:]},
                {"place": [] if thing["place"] else [self.places()]},
                {"own": [self.own(), *first, last]},
                {"own": [*first, chance.choice([last + chance.letters(1), last[:-1] or last])]},
            ]
        )
