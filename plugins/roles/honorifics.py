"""The words around a person's name: salutations, degrees, and suffixes such as Jr."""

import polars as pl

from pipeline.api import Table

from .labels import IS_LAST, TEXT, so_far, spellings

SEXES = spellings(
    "m male man mr sir mister herr herrn monsieur senor signor dhr mannlich homme masculin "
    "masculino maschio hombre м муж мужской 男 男性 남 남자 남성,"
    "f w female woman mrs ms miss lady frau madame mme mlle senora sra signora mevr weiblich femme "
    "feminin femenino feminino femmina mujer ж жен женский 女 女性 여 여자 여성"
)
SALUTATIONS = "mr mrs ms miss mx sir dr prof rev herr herrn frau mme mlle sr sra dhr mevr dipl ing"
DEGREES = "phd md dds dvm esq mba cpa bsc msc"
GENERATIONS = spellings("jr jnr junior, sr snr senior, ii, iii, iv")

IS_SALUTATION = TEXT.is_in(SALUTATIONS.split())
IS_GENERATION = TEXT.is_in(list(GENERATIONS))
IS_TITLE = TEXT.is_in([*SALUTATIONS.split(), *DEGREES.split(), *GENERATIONS])


def split_off_titles(tokens: Table) -> tuple[Table, list[Table]]:
    """Split off salutations and suffixes.

    Returns the remaining words, and tables of the `sex` and `generation` tokens that were implied.
    """
    if not tokens.select(IS_TITLE).to_series().any():
        return tokens, []
    tokens = tokens.with_row_index("order")
    leads = IS_SALUTATION & (so_far(~IS_SALUTATION) == 0) & ~IS_LAST
    trails = (IS_GENERATION | TEXT.is_in(DEGREES.split())) & (so_far(~IS_SALUTATION) > 1)
    sexes = tokens.filter(leads, TEXT.is_in(list(SEXES)))
    generations = tokens.filter(trails, IS_GENERATION)
    return tokens.filter(~leads & ~trails), [
        sexes.with_columns(TEXT.replace(SEXES), role=pl.lit("sex")),
        generations.with_columns(TEXT.replace(GENERATIONS), role=pl.lit("generation")),
    ]
