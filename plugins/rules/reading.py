"""What the rules that go by dates or amounts have in common."""

import polars as pl

from pipeline.api import Convention, Rule


class ReadingRule(Rule):
    """A rule that reads its own column by that column's convention."""

    def reads(self, column: str) -> str | None:
        return column

    def convention_of(self, cells: pl.Series) -> Convention:
        """That of the whole column. A rule that is called by itself has only these cells."""
        return self.convention or Convention.of(cells.name, cells)

    def plain(self, cells: pl.Series) -> pl.Series:
        """The cells in their plain form, with null for filler."""
        convention = self.convention_of(cells)
        return convention.plain(convention.without_filler(cells))
