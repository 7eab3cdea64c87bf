"""Seeded random numbers and invented words."""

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
    """A random generator with the distributions that the invented tables need."""

    def happens(self, probability: float) -> bool:
        """Return True with this probability."""
        return self.random() < probability

    def log_uniform(self, least: float, most: float) -> float:
        """Draw from a range in which every order of magnitude is equally likely."""
        return math.exp(self.uniform(math.log(least), math.log(most)))

    def rate(self, present: float, least: float, most: float) -> float:
        """Draw a table's rate of some error: log-uniform with probability `present`, or else 0."""
        return self.log_uniform(least, most) if self.happens(present) else 0.0

    def poisson(self, mean: float) -> int:
        """Draw from a Poisson distribution."""
        count = 0
        left = mean - self.expovariate(1)
        while left > 0:
            count, left = count + 1, left - self.expovariate(1)
        return count

    def digits(self, length: int) -> str:
        return str(self.randrange(10 ** (length - 1), 10**length))

    def letters(self, length: int) -> str:
        return "".join(self.choices(string.ascii_lowercase, k=length))

    def subset(self, **probabilities: float) -> list[str]:
        """Return the names that are chosen, each independently with its own probability."""
        return [name for name, probability in probabilities.items() if self.happens(probability)]

    def zipf(self, size: float, skew: float = 0.0) -> Callable[[], int]:
        """Return a function that draws from 0 to `size` by a power law, as word ranks do."""
        power = 1 - (skew or self.uniform(0.55, 1.1)) + 1e-6
        shift = self.uniform(1, 6)
        low, high = shift**power, (size + shift) ** power
        return lambda: max(0, int(self.uniform(low, high) ** (1 / power) - shift))

    def vocabulary(self, size: float, skew: float = 0.0, short: int = 0) -> Words:
        """Return a function that draws words.

        The `short` commonest are short, like "of" and "the".
        """
        lexicon = _lexicon()
        rank = self.zipf(size, skew)
        start = self.randrange(len(lexicon) - int(size) - 2)

        def draw() -> str:
            word = lexicon[start + (drawn := rank())]
            return word[: 2 + drawn % 2] if drawn < short else word

        return draw


def phrase(words: Words, length: int) -> list[str]:
    return [words() for _ in range(length)]


@functools.cache
def _lexicon() -> list[str]:
    """Return the invented words. Some resemble a nearby one, as Jon resembles John."""
    chance = Chance(0)
    words: list[str] = []
    while len(words) < 130_000:
        syllables = range(chance.choice([1, 1, 2, 2, 2, 2, 2, 2, 3, 3]))
        word = "".join(
            chance.choice(part) for _ in syllables for part in (_STARTS, _MIDDLES, _ENDS)
        )
        if words and chance.happens(0.15):
            model = chance.choice(words[-40:])[:9]
            at = chance.randrange(len(model))
            word = chance.choice(
                [model + word[:2], model[:at] + word[0] + model[at + 1 :], model[:4] + word[:4]]
            )
        if len(word) > 2:
            words.append(word)
    return list(dict.fromkeys(words))
