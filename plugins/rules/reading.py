"""The base of the rules that parse dates or amounts."""

import polars as pl

from pipeline.api import Convention, Rule


class ReadingRule(Rule):
    """A rule that parses cells by their column's convention, such as a decimal comma."""

    def reads(self, column: str) -> str | None:
        return column

    def convention_of(self, cells: pl.Series) -> Convention:
        """Return the whole column's convention or, outside a run, that of these cells."""
        return self.convention or Convention.of(cells.name, cells)

    def plain(self, cells: pl.Series) -> pl.Series:
        """Return the cells in a standard form, with null for filler."""
        convention = self.convention_of(cells)
        return convention.plain(convention.without_filler(cells))
