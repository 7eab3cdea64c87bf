"""The errors and layouts that make invented records look like real data."""

import re

from training.chance import Chance
from training.kinds.kind import Kind, Record


class ErrorModel:
    """One table's rates of typos, blanks, swapped cells and other errors."""

    def __init__(self, chance: Chance, kind: Kind, sources: int) -> None:
        self.chance, self.kind = chance, kind
        plenty = min(1.0, len(kind.columns) / 6)
        self.typos = kind.typo_scale * chance.log_uniform(0.005, 0.22)
        self.lost_words = chance.rate(0.5, 0.005, 0.06)
        self.respaced = chance.rate(0.55, 0.005, 0.08)
        self.blanks = plenty * chance.rate(0.75, 0.01, 0.3)
        self.swaps = chance.rate(0.45, 0.01, 0.12)
        self.wrong_values = plenty**2 * kind.typo_scale * chance.rate(0.45, 0.005, 0.1)
        self.spills = chance.rate(0.35, 0.01, 0.15)
        self.proneness = {column: chance.log_uniform(0.4, 2) for column in kind.columns}
        optional = [column for column in kind.columns[2:] if column not in kind.essential]
        missing_column_rate = chance.choice([0, 0.08, 0.08, 0.3]) * (sources > 1)
        self.missing_columns = [
            {c for c in optional if chance.happens(missing_column_rate)} for _ in range(sources)
        ]
        self.seen: list[Record] = []

    def corrupt(self, record: Record, source: int, severity: float) -> list[str]:
        """Return a record's cells with errors added. `severity` scales all the rates."""
        chance = self.chance
        cells = []
        self.seen.append(record)
        for column in self.kind.columns:
            text = record[column]
            risk = severity * self.proneness[column]
            essential = column in self.kind.essential
            gap = self.kind.gaps.get(column, 0) + self.blanks * max(risk, 0.3) * (
                0.05 if essential else 1
            )
            if column in self.missing_columns[source] or chance.happens(gap):
                text = ""
            elif not essential and chance.happens(self.wrong_values * risk):
                text = chance.choice(self.seen)[column]
            cells.append(self._retyped(text, risk))
        if len(cells) > 1 and chance.happens(self.swaps * severity):
            at = chance.randrange(len(cells) - 1)
            cells[at : at + 2] = cells[at + 1], cells[at]
        if len(cells) > 1 and chance.happens(self.spills * severity):
            at = chance.randrange(len(cells) - 1)
            words = f"{cells[at]} {cells[at + 1]}".split()
            border = max(0, len(cells[at].split()) + chance.choice([-2, -1, 1, 2, 4]))
            cells[at : at + 2] = " ".join(words[:border]), " ".join(words[border:])
        return cells

    def _retyped(self, text: str, risk: float) -> str:
        chance = self.chance
        words = text.split()
        typed = ""
        for word in words:
            if len(words) > 1 and chance.happens(self.lost_words * risk):
                continue
            while len(word) > 1 and chance.happens(min(0.6, self.typos * risk)):
                word = self._mistyped(word)
            if chance.happens(self.respaced * risk):
                at = chance.randrange(len(word))
                typed += f" {word[:at]} {word[at:]}" if chance.happens(0.4) else word
            else:
                typed += f" {word}"
        return typed.strip()

    def _mistyped(self, word: str) -> str:
        chance = self.chance
        at = self.chance.randrange(len(word) - 1)
        key = (
            chance.digits(1)
            if re.match(r"\d", word[at]) and chance.happens(0.8)
            else chance.letters(1)
        )
        this, following = word[at], word[at + 1]
        typo = chance.choice(
            [key + following, this + key, following, following + this, this + key + following]
        )
        return word[:at] + typo + word[at + 2 :]


class ColumnLayout:
    """One table's layout: which cells are joined into one, and which noise columns are added."""

    def __init__(self, chance: Chance, kind: Kind) -> None:
        self.chance = chance
        joining = 1 if chance.happens(kind.run_together) else chance.choice([0, 0, 0, 0, 0.3])
        self.joined = [chance.happens(joining) for _ in kind.columns]
        extras = chance.choice([0] * 12 + [1, 1, 2, 3, chance.randint(4, 30)]) if joining < 1 else 0
        # Each extra column has a vocabulary, a probability that an entity keeps its value, and a
        # flag for being numeric.
        self.extras = [
            (
                chance.vocabulary(chance.choice([3, 8, 40, 400, 100_000]), 0.5),
                chance.choice([0, 0, 0.6, 0.9]),
                chance.happens(0.4),
            )
            for _ in range(extras)
        ]
        self.entity_values: dict[tuple[int, int], str] = {}

    def row(self, cells: list[str], entity: int) -> list[str]:
        row = cells[:1]
        for cell, joined in zip(cells[1:], self.joined, strict=False):
            if joined:
                row[-1] = f"{row[-1]}, {cell}"
            else:
                row.append(cell)
        for number, (values, stability, numeric) in enumerate(self.extras):
            entity_value = self.entity_values.setdefault((entity, number), values())
            value = entity_value if self.chance.happens(stability) else values()
            row.append(str(int(value, 36) % 999_983) if numeric else value)
        return row
