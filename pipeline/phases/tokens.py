"""Tokenize, correct and count: the records as tokens that know how common they are."""

from collections import Counter

import numpy as np
import polars as pl

from pipeline.flow.arrays import runs
from pipeline.flow.rows import Table
from pipeline.flow.work import Outcome, Work
from pipeline.protocols.kinds import Corrector, Tokenizer
from pipeline.protocols.values import filled_cells


def tokenize(work: Work, tokenizer: Tokenizer) -> Outcome:
    wholes = work.inputs["records"].facts["wholes"]
    cells = work.records.select("cells").map(lambda part: filled_cells(part, wholes))
    saved = work.save(cells.map(tokenizer.tokenize), key="record")
    return Outcome(saved, {"tokens": saved.size})


def correct(work: Work, corrector: Corrector) -> Outcome:
    corrected = corrector.correct(work).map(lambda part: part.drop("frequency", strict=False))
    saved = work.index(corrected)
    return Outcome(saved, {"tokens": saved.size})


def count(work: Work) -> Outcome:
    """Give each token its frequency, with no dictionary in any one place.

    Each part asks once about each of its tokens, so a token in every record makes no large part.
    A token travels as its 64-bit hash, and a part is known by its first record.
    """

    def ask(part: Table) -> Table:
        hashes = np.sort(part["text"].hash().to_numpy())
        starts = runs(hashes)
        asked = Table({"hash": hashes[starts[:-1]], "frequency": np.diff(starts).astype(np.uint32)})
        return asked.with_columns(home=pl.lit(part["record"].first(), pl.UInt32))

    def answer(questions: Table) -> Table:
        totals = questions.with_columns(pl.sum("frequency").over("hash"))
        return totals.filter(pl.col("frequency") > 1)

    def annotate(part: Table) -> Table:
        known = repeated.find(part["record"].head(1)).drop("home")
        found = part.select(hash=pl.col("text").hash()).join(
            known, on="hash", how="left", maintain_order="left"
        )
        return part.with_columns(found["frequency"].fill_null(1))

    answers = work.group(answer, work.tokens.select("text").map(ask).by_range("hash", 2**64 - 2))
    repeated = work.index(answers, key="home")
    saved = work.save(work.tokens.map(annotate), key="record")
    by_column: Counter[str] = Counter()
    for part in saved.select("column").tables():
        by_column.update(dict(part.group_by("column").len().rows()))
    return Outcome(saved, {"by_column": dict(sorted(by_column.items()))})
