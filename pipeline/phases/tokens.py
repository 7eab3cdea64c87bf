"""Tokenize, correct and count: the records as tokens that know how common they are."""

import numpy as np
import polars as pl

from pipeline.flow.rows import Table
from pipeline.flow.work import Outcome, Work
from pipeline.protocols.kinds import Corrector, Tokenizer


def tokenize(work: Work, tokenizer: Tokenizer) -> Outcome:
    tokens = work.records.select("cells").map(lambda part: tokenizer.tokenize(filled_cells(part)))
    saved = work.save(tokens, key="record")
    return Outcome(saved, {"tokens": saved.size})


def filled_cells(records: Table) -> Table:
    """`record`, `column` and `text`, record by record and from left to right."""
    columns = records["cells"].struct.unnest()
    names = pl.Series(columns.columns, dtype=pl.Enum(columns.columns))
    row, column = np.divmod(np.arange(columns.height * columns.width), columns.width)
    cells = {
        "record": records["record"].gather(row),
        "column": names.gather(column),
        "text": pl.concat(columns.get_columns()).gather(column * columns.height + row),
    }
    return Table(cells).filter(pl.col("text") != "")


def correct(work: Work, corrector: Corrector) -> Outcome:
    corrected = corrector.correct(work).map(
        lambda part: part.drop("token", "frequency", strict=False)
    )
    saved = work.save(corrected, key="record")
    return Outcome(saved, {"tokens": saved.size})


def count(work: Work) -> Outcome:
    """Give each token its frequency and a number, with no dictionary in any one place.

    A token's number is the place of its first occurrence, so it does not depend on the parts.
    Each part asks once about each of its tokens, so a token in every record makes no large part.
    """
    tokens, parts = work.tokens, work.parts
    records_in_a_part = work.size // parts + 1

    def ask(part: Table) -> Table:
        position = pl.int_range(pl.len(), dtype=pl.UInt64).over("record")
        place = pl.col("record").cast(pl.UInt64) * 2**32 + position
        return (
            part.select("text", home=pl.col("record") // records_in_a_part, token=place)
            .group_by("home", "text")
            .agg(pl.col("token").min(), frequency=pl.len())
        )

    def answer(questions: Table) -> Table:
        totals = questions.group_by("text").agg(pl.col("token").min(), pl.col("frequency").sum())
        return questions["home", "text"].unique().join(totals, on="text")

    def annotate(part: Table, answers: Table) -> Table:
        return part.join(answers.drop("home"), on="text", how="left", maintain_order="left")

    answers = work.group(answer, tokens.select("text").map(ask).by("text"))
    counted = work.group(
        annotate, tokens.by_range("record", work.size), answers.by_range("home", parts - 1)
    )
    return Outcome(work.save(counted, key="record"))
