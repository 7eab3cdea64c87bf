"""Global correction: a rare word becomes the common word that is one edit away."""

from pathlib import Path

import polars as pl
from pydantic import Field, model_validator
from rapidfuzz import process
from rapidfuzz.distance import OSA

from pipeline.api import Corrector, InputFile, Rows, Settings, Table, Work, read_lines

# Blocking uses this many first letters. Two words one edit apart have prefixes that are equal after
# at most one deletion from each.
PREFIX_LENGTH = 12


class GlobalSettings(Settings):
    standard_frequency: int = Field(default=5, ge=1)
    """A word that occurs this often can replace others."""

    suspect_frequency: int = Field(default=3, ge=0)
    """A word that occurs no more often than this can be replaced."""

    min_length: int = Field(default=3, ge=0)
    """Shorter words are left alone."""

    word_list: InputFile | None = Path("DWM_WordList.txt")
    """Words that are never replaced, one a line. Set it to null to go without."""

    @model_validator(mode="after")
    def _standards_are_not_suspects(self) -> "GlobalSettings":
        if self.standard_frequency <= self.suspect_frequency:
            raise ValueError("standard_frequency must exceed suspect_frequency")
        return self


class GlobalCorrection(Corrector):
    """Replaces each rare, unlisted word with the most frequent word that is one edit away."""

    name = "global"
    settings: GlobalSettings

    def correct(self, work: Work) -> Rows:
        settings, records = self.settings, work.records
        lines = read_lines(settings.word_list) if settings.word_list else []
        listed = Table({"text": [line.strip().upper() for _, line in lines]}, {"text": pl.String})

        def variants(tokens: Table) -> Table:
            words = tokens.with_row_index("position").filter(
                pl.col("text").str.contains(r"^\p{L}+$"),
                pl.col("text").str.len_chars() >= settings.min_length,
            )
            suspects = words.filter(pl.col("frequency") <= settings.suspect_frequency)
            standards = words.filter(pl.col("frequency") >= settings.standard_frequency)
            firsts = (
                standards.with_columns(line=records.get("line", standards["record"]))
                .sort("line", "position")
                .unique("text", keep="first")
            )
            both = [firsts, suspects.join(listed, on="text", how="anti")]
            return _with_variants(pl.concat(both, how="diagonal"))

        matches = work.group(_matches, work.tokens.map(variants).by("variant"))
        sides = (rows.by_range("record", work.size) for rows in (work.tokens, matches))
        return work.group(_replace, *sides)


def _with_variants(words: Table) -> Table:
    """Return each word once for each `variant`: its prefix with at most one letter deleted."""
    prefix = pl.col("text").str.head(PREFIX_LENGTH)
    cut = pl.col("cut")  # at the very end it deletes nothing
    return (
        words.with_columns(cut=pl.int_ranges(prefix.str.len_chars() + 1))
        .explode("cut")
        .select(
            "record",
            "text",
            "frequency",
            "line",
            "position",
            variant=prefix.str.head(cut) + prefix.str.slice(cut + 1),
        )
    )


def _matches(words: Table) -> Table:
    """Return each rare word of each record with the standard words that are one edit away."""
    suspects = words.filter(pl.col("line").is_null()).select("record", "text", "variant")
    standards = words.drop_nulls("line").drop("record").rename({"text": "standard"})
    firsts = standards.sort("line", "position").unique(["standard", "variant"], keep="first")
    near = suspects.join(firsts, on="variant").drop("variant")
    distances = process.cpdist(
        near["text"].to_list(), near["standard"].to_list(), scorer=OSA.distance
    )
    return near.filter(pl.Series(distances) == 1)


def _replace(tokens: Table, matches: Table) -> Table:
    """Replace each rare word by its most frequent standard. Ties go to the first in the file."""
    ranked = matches.sort(-pl.col("frequency").cast(pl.Int64), "line", "position")
    best = ranked.unique("text", keep="first").select("text", "standard")
    mended = tokens.join(best, on="text", how="left", maintain_order="left")
    return mended.with_columns(text=pl.coalesce("standard", "text")).drop("standard")
