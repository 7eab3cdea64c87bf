"""What happens to records of any kind on their way into a table."""

import re

from training.chance import Chance
from training.kinds.kind import Kind, Record


class Mess:
    def __init__(self, chance: Chance, kind: Kind, sources: int) -> None:
        self.chance, self.kind = chance, kind
        plenty = min(1.0, len(kind.columns) / 6)
        self.typos = kind.slips * chance.scale(0.005, 0.22)
        self.lost_words, self.respaced = (
            chance.rate(0.5, 0.005, 0.06),
            chance.rate(0.55, 0.005, 0.08),
        )
        self.blanks, self.swaps = (
            plenty * chance.rate(0.75, 0.01, 0.3),
            chance.rate(0.45, 0.01, 0.12),
        )
        self.wrong_values = plenty**2 * kind.slips * chance.rate(0.45, 0.005, 0.1)
        self.spills = chance.rate(0.35, 0.01, 0.15)
        self.proneness = {column: chance.scale(0.4, 2) for column in kind.columns}
        optional = [column for column in kind.columns[2:] if column not in kind.essential]
        unasked = chance.choice([0, 0.08, 0.08, 0.3]) * (sources > 1)
        self.unknown = [{c for c in optional if chance.odds(unasked)} for _ in range(sources)]
        self.seen: list[Record] = []

    def spoil(self, record: Record, source: int, severity: float) -> list[str]:
        chance, cells = self.chance, []
        self.seen.append(record)
        for column in self.kind.columns:
            text, risk = record[column], severity * self.proneness[column]
            essential = column in self.kind.essential
            gap = self.kind.gaps.get(column, 0) + self.blanks * max(risk, 0.3) * (
                0.05 if essential else 1
            )
            if column in self.unknown[source] or chance.odds(gap):
                text = ""
            elif not essential and chance.odds(self.wrong_values * risk):
                text = chance.choice(self.seen)[column]
            cells.append(self._retyped(text, risk))
        if len(cells) > 1 and chance.odds(self.swaps * severity):
            at = chance.randrange(len(cells) - 1)
            cells[at : at + 2] = cells[at + 1], cells[at]
        if len(cells) > 1 and chance.odds(self.spills * severity):
            at = chance.randrange(len(cells) - 1)
            words = f"{cells[at]} {cells[at + 1]}".split()
            border = max(0, len(cells[at].split()) + chance.choice([-2, -1, 1, 2, 4]))
            cells[at : at + 2] = " ".join(words[:border]), " ".join(words[border:])
        return cells

    def _retyped(self, text: str, risk: float) -> str:
        chance, words, typed = self.chance, text.split(), ""
        for word in words:
            if len(words) > 1 and chance.odds(self.lost_words * risk):
                continue
            while len(word) > 1 and chance.odds(min(0.6, self.typos * risk)):
                word = self._mistyped(word)
            if chance.odds(self.respaced * risk):
                at = chance.randrange(len(word))
                typed += f" {word[:at]} {word[at:]}" if chance.odds(0.4) else word
            else:
                typed += f" {word}"
        return typed.strip()

    def _mistyped(self, word: str) -> str:
        chance, at = self.chance, self.chance.randrange(len(word) - 1)
        key = (
            chance.digits(1)
            if re.match(r"\d", word[at]) and chance.odds(0.8)
            else chance.letters(1)
        )
        this, following = word[at], word[at + 1]
        slip = chance.choice(
            [key + following, this + key, following, following + this, this + key + following]
        )
        return word[:at] + slip + word[at + 2 :]


class Layout:
    """Cells may be run together, and stand beside columns that say little or nothing."""

    def __init__(self, chance: Chance, kind: Kind) -> None:
        self.chance = chance
        joining = 1 if chance.odds(kind.run_together) else chance.choice([0, 0, 0, 0, 0.3])
        self.joined = [chance.odds(joining) for _ in kind.columns]
        extras = chance.choice([0] * 12 + [1, 1, 2, 3, chance.randint(4, 30)]) if joining < 1 else 0
        # An extra has few values or one for each row, and belongs to the thing or to the row.
        self.extras = [
            (
                chance.vocabulary(chance.choice([3, 8, 40, 400, 100_000]), 0.5),
                chance.choice([0, 0, 0.6, 0.9]),
                chance.odds(0.4),
            )
            for _ in range(extras)
        ]
        self.traits: dict[tuple[int, int], str] = {}

    def row(self, cells: list[str], entity: int) -> list[str]:
        row = cells[:1]
        for cell, joined in zip(cells[1:], self.joined, strict=False):
            row[-1:] = [f"{row[-1]}, {cell}"] if joined else [row[-1], cell]
        for number, (values, loyalty, numeric) in enumerate(self.extras):
            lasting = self.traits.setdefault((entity, number), values())
            value = lasting if self.chance.odds(loyalty) else values()
            row.append(str(int(value, 36) % 999_983) if numeric else value)
        return row
