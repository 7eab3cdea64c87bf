"""Seeded draws of numbers and of invented words."""

import functools
import math
import random
import string
from collections.abc import Callable

Words = Callable[[], str]

_STARTS = [
    *"bbccdddfgghhjkllmmmnnppprrrsssstttvwz",
    "",
    "",
    "br",
    "ch",
    "cl",
    "gr",
    "sh",
    "st",
    "th",
    "tr",
]
_MIDDLES = [*"aaaeeeeiiiooouy", "ea", "ie", "ou"]
_ENDS = [*[""] * 16, *"llmnnnrrsst", "ck", "ng", "nt"]


class Chance(random.Random):
    def odds(self, probability: float) -> bool:
        return self.random() < probability

    def scale(self, least: float, most: float) -> float:
        """Any order of magnitude in the range is as likely as another."""
        return math.exp(self.uniform(math.log(least), math.log(most)))

    def rate(self, present: float, least: float, most: float) -> float:
        """How often something happens in a table. Only some tables have it at all."""
        return self.scale(least, most) if self.odds(present) else 0.0

    def count(self, mean: float) -> int:
        """A Poisson draw."""
        count, left = 0, mean - self.expovariate(1)
        while left > 0:
            count, left = count + 1, left - self.expovariate(1)
        return count

    def digits(self, length: int) -> str:
        return str(self.randrange(10 ** (length - 1), 10**length))

    def letters(self, length: int) -> str:
        return "".join(self.choices(string.ascii_lowercase, k=length))

    def some(self, **probabilities: float) -> list[str]:
        return [name for name, probability in probabilities.items() if self.odds(probability)]

    def ranks(self, size: float, skew: float = 0.0) -> Callable[[], int]:
        """Draws of 0 to `size`, of which the low ones are commoner, as words are."""
        power, shift = 1 - (skew or self.uniform(0.55, 1.1)) + 1e-6, self.uniform(1, 6)
        low, high = shift**power, (size + shift) ** power
        return lambda: max(0, int(self.uniform(low, high) ** (1 / power) - shift))

    def vocabulary(self, size: float, skew: float = 0.0, short: int = 0) -> Words:
        """Draws of words, of which the `short` commonest are like "of" and "the"."""
        lexicon, rank = _lexicon(), self.ranks(size, skew)
        start = self.randrange(len(lexicon) - int(size) - 2)

        def draw() -> str:
            word = lexicon[start + (drawn := rank())]
            return word[: 2 + drawn % 2] if drawn < short else word

        return draw


def phrase(words: Words, length: int) -> list[str]:
    return [words() for _ in range(length)]


@functools.cache
def _lexicon() -> list[str]:
    """Some words resemble a word near them, as Jon does John, and mean something else."""
    chance = Chance(0)
    words: list[str] = []
    while len(words) < 130_000:
        syllables = range(chance.choice([1, 1, 2, 2, 2, 2, 2, 2, 3, 3]))
        word = "".join(
            chance.choice(part) for _ in syllables for part in (_STARTS, _MIDDLES, _ENDS)
        )
        if words and chance.odds(0.15):
            model = chance.choice(words[-40:])[:9]
            at = chance.randrange(len(model))
            word = chance.choice(
                [model + word[:2], model[:at] + word[0] + model[at + 1 :], model[:4] + word[:4]]
            )
        words += [word] if len(word) > 2 else []
    return list(dict.fromkeys(words))
