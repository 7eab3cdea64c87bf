"""Tells a row that only omits its empty last cells from one that is broken or cut short."""

from pipeline.api import Location, Mistake

from .headers import TEXT, Row, kind_of, named_width
from .totals import is_totals_row


class ShortRows:
    """Judges a row with too few cells by the kinds of value that the first whole rows have."""

    def __init__(self, location: Location, header: Row, sample: list[Row]) -> None:
        self.location, self.top, self.width = location, header[0], named_width(header[1])
        self.rows = [cells for _, cells in sample]
        self._kinds: dict[int, set[str]] = {}
        lengths = [self.width, *map(len, self.rows)]
        # A short row that completes neither neighbour shows that the writer leaves cells off.
        self.are_usual = any(
            1 < len(cells) < self.width
            and self.width + 1 - len(cells) not in (before, after)
            and not self._misfits(cells, 0)
            for before, cells, after in zip(lengths, self.rows, lengths[2:], strict=False)
        )

    def check(self, row: Row, previous: int, lacks_line_end: bool) -> None:
        """Raise `Mistake` if the row is broken. `previous` is the length of the row above."""
        line, cells = row
        if len(cells) >= self.width or is_totals_row(cells):
            return
        if self._continues(cells, min(previous, self.width)):
            cause = "A row seems to be broken in two here. Join it, or quote the cell."
        elif not self.are_usual and (lacks_line_end or self._is_shifted(cells)):
            cause = "The row seems to be cut short, or to have lost a cell. Complete it."
        else:
            return
        raise Mistake(
            f"{self.location}, line {line}, has {len(cells)} cells, but line {self.top} has "
            f"{self.width}.\n{cause}"
        )

    def _continues(self, cells: list[str], previous: int) -> bool:
        """Whether the row may be a piece of another, which a line break in a cell has split."""
        joined = previous + len(cells) - 1
        if joined > self.width:
            return False
        if len(cells) == 1 and self.width > 2 and kind_of(cells[0]) == TEXT:
            return True
        alone, continuing = self._misfits(cells, 0), self._misfits(cells, previous - 1)
        may_hold_a_break = TEXT in (self._kinds_in(previous - 1) or [TEXT])
        if alone < continuing or not (alone or may_hold_a_break):
            return False
        return alone > 0 or len(cells) == 1 or (joined == self.width and not self.are_usual)

    def _is_shifted(self, cells: list[str]) -> bool:
        """Whether the row fits its columns only with its last cells one column to the right."""
        gap = next((n for n, cell in enumerate(cells) if self._misfits([cell], n)), None)
        return gap is not None and not self._misfits(cells[gap:], gap + 1)

    def _misfits(self, cells: list[str], start: int) -> int:
        """Count the cells of a kind that their column lacks, with the first in column `start`."""
        return sum(
            kind_of(cell) not in kinds
            for column, cell in enumerate(cells, start)
            if cell.strip() and (kinds := self._kinds_in(column))
        )

    def _kinds_in(self, column: int) -> set[str]:
        if column not in self._kinds:
            values = (cells[column] for cells in self.rows if len(cells) >= self.width)
            self._kinds[column] = {kind_of(value) for value in values if value.strip()}
        return self._kinds[column]
