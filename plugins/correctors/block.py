"""Block correction: the records of a candidate pair correct each other where their tokens align."""

from collections import Counter
from pathlib import Path

import polars as pl
from pydantic import field_validator
from rapidfuzz.distance import OSA

from pipeline.api import Corrector, InputFile, Mistake, Rows, Settings, Table, Work, read_lines

MIN_LENGTH = 3


class BlockSettings(Settings):
    aliases: InputFile | None = Path("alias.dat")
    """Lines of a name, a tab and its nickname. Set it to null to go without."""

    @field_validator("aliases")
    @classmethod
    def _readable(cls, path: Path | None) -> Path | None:
        if path:
            # to report a bad file now, and not after the earlier phases have run
            _read_aliases(path)
        return path


class BlockCorrection(Corrector):
    """Mends typos, nicknames, gaps and split words from the records of each candidate pair."""

    name = "block"
    settings: BlockSettings
    uses_candidates = True

    def correct(self, work: Work) -> Rows:
        names = _read_aliases(self.settings.aliases) if self.settings.aliases else {}
        records, tokens = work.records, work.tokens

        def mend(pairs: Table) -> Table:
            ids = [records.get("id", pairs[end]) for end in ("left", "right")]
            ordered = pairs.with_columns(order=ids[0] + "|" + ids[1]).sort("order", "left", "right")
            pair_tokens = tokens.find(pl.concat([pairs["left"], pairs["right"]]))
            return _mended(pair_tokens, ordered["left", "right"], names)

        def merge(old: Table, new: Table) -> Table:
            untouched = old.select(new.columns).join(
                new, on="record", how="anti", maintain_order="left"
            )
            return pl.concat([untouched, new])

        # Each edit changes frequencies that later pairs see, so one worker must take them all.
        mended = work.group(mend, work.candidates.by("left"), parts=1)
        return work.group(merge, *(rows.by_range("record", work.size) for rows in (tokens, mended)))


def _read_aliases(path: Path) -> dict[str, str]:
    """Return a mapping from each nickname to its name."""
    names = {}
    for number, line in read_lines(path):
        name, tab, nickname = line.upper().partition("\t")
        if not tab:
            raise Mistake(f"{path}, line {number}: expected a name, a tab and a nickname.")
        names[nickname.strip()] = name.strip()
    return names


class _Record:
    """A record's tokens, each with the row that it came from.

    A new token takes the row of the token that was at its position.
    """

    def __init__(self, words: list[str], origins: list[int]) -> None:
        self.words, self.origins = words, origins

    def put(self, start: int, end: int, words: list[str]) -> None:
        self.origins[start:end] = self.origins[start : start + 1] * len(words)
        self.words[start:end] = words


def _mended(tokens: Table, pairs: Table, names: dict[str, str]) -> Table:
    lists = tokens.with_row_index("origin").group_by("record").agg("text", "origin")
    records = {record: _Record(words, origins) for record, words, origins in lists.iter_rows()}
    corrector = _PairCorrector(
        Counter(dict(tokens["text", "frequency"].unique().iter_rows())), names
    )
    for left, right in pairs.iter_rows():
        if left in records and right in records and records[left].words != records[right].words:
            corrector.mend(records[left], records[right])
    origins = pl.Series([at for one in records.values() for at in one.origins], dtype=pl.UInt32)
    words = pl.Series([word for one in records.values() for word in one.words], dtype=pl.String)
    return tokens.drop("frequency").gather(origins).with_columns(text=words)


class _PairCorrector:
    def __init__(self, frequency: Counter[str], names: dict[str, str]) -> None:
        self.frequency, self.names = frequency, names

    def mend(self, left: _Record, right: _Record) -> None:
        """Slide a window of three tokens over both lists, which may change length meanwhile."""
        xs, ys = left.words, right.words
        last_x_triple = None
        for i, x in enumerate(xs):
            last_y_triple = None
            for j, y in enumerate(ys):
                if i + 2 >= len(xs) or j + 2 >= len(ys):
                    break
                if x != y:
                    if xs[i + 1] == ys[j + 1] and xs[i + 2] == ys[j + 2]:
                        self._mend_first(left, i, x, right, j)
                    continue
                x_triple, y_triple = (x, xs[i + 1], xs[i + 2]), (y, ys[j + 1], ys[j + 2])
                if x == xs[i + 1] or y == ys[j + 1] or x_triple == last_x_triple:
                    continue
                last_x_triple = x_triple
                if y_triple != last_y_triple:
                    last_y_triple = y_triple
                    self._mend_next(left, i + 1, right, j + 1)

    def _mend_first(self, left: _Record, i: int, x: str, right: _Record, j: int) -> None:
        """Correct a typo in the first of three tokens, given that the other two are equal."""
        y = right.words[j]
        if _are_long(x, y) and not (x.isdigit() and y.isdigit()) and OSA.distance(x, y) == 1:
            if self.frequency[x] < self.frequency[y]:
                self._write(left, i, i + 1, y)
            else:
                self._write(right, j, j + 1, x)

    def _mend_next(self, left: _Record, i: int, right: _Record, j: int) -> None:
        """Correct a typo, a gap or a split at `i` and `j`, where the tokens before are equal."""
        (x, after_x), (y, after_y) = left.words[i : i + 2], right.words[j : j + 2]
        if after_x == after_y:
            if x != y and _are_long(x, y):
                self._choose_spelling(left, i, right, j)
        elif x == after_y and after_x != y:
            if _are_long(after_x, y):
                self._write(left, i, i, y)
        elif after_x == y and x != after_y:
            if _are_long(x, after_y):
                self._write(right, j, j, x)
        else:
            self._mend_split(left, i, right, j)

    def _choose_spelling(self, left: _Record, i: int, right: _Record, j: int) -> None:
        x, y = left.words[i], right.words[j]
        if OSA.distance(x, y) == 1:
            x_loses = self.frequency[x] < self.frequency[y]
            y_loses = self.frequency[y] < self.frequency[x]
        else:
            x_loses, y_loses = self.names.get(x) == y, self.names.get(y) == x
        if x_loses:
            self._write(left, i, i + 1, y)
        elif y_loses:
            self._write(right, j, j + 1, x)

    def _mend_split(self, left: _Record, i: int, right: _Record, j: int) -> None:
        """Correct a token on the left that is split into several on the right."""
        (x, after_x) = left.words[i : i + 2]
        ys = right.words
        for last in range(j + 1, len(ys) - 3):
            if ys[last + 1] == after_x and "".join(ys[j : last + 1]) == x:
                if x.isdigit():
                    right.put(j, j + 1, [x])
                    # Like the original, this ignores that each deletion shifts the rest.
                    for at in range(j + 1, last + 1):
                        right.put(at, at + 1, [])
                else:
                    left.put(i, i + 1, ys[j : last + 1])
                self.frequency[x] += 1
                return

    def _write(self, record: _Record, start: int, end: int, word: str) -> None:
        record.put(start, end, [word])
        self.frequency[word] += 1


def _are_long(*words: str) -> bool:
    return all(len(word) >= MIN_LENGTH for word in words)
