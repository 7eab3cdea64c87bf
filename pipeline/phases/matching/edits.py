"""Uses the run's comparator to decide whether an edited record is still the same record."""

from dataclasses import dataclass, replace

import polars as pl

from pipeline.api import TOLERANCE, Comparator, Rows, Stored, Table, Tokenizer, Work
from pipeline.phases.matching import compare, tokens
from pipeline.reidentification.shared_columns import CELLS

CLOSEST = 255  # the greatest `closeness` of a candidate, so that no comparator skips the pair


@dataclass(frozen=True)
class EditMatcher:
    """The first round's fitted tokenizer and comparator, with the scores that they must reach."""

    tokenizer: Tokenizer
    comparator: Comparator
    threshold: float
    threshold_with_id: float  # for a pair whose shared id is evidence too

    def __call__(self, work: Work, pairs: Stored, positions: dict[str, int]) -> Rows:
        """Return the pairs of an old `row` and a current `record` that match, with their `score`.

        Each pair has `has_its_id` and the row's `text`. `positions` maps columns to that text's
        cells. The old versions are appended to the records, and compared like any others.
        """
        pairs, size = pairs.numbered("pair"), work.size
        threshold = pl.when("has_its_id").then(self.threshold_with_id).otherwise(self.threshold)

        def accepted(scores: Table) -> Table:
            pair = scores["right"] - size
            scores = scores.with_columns(pairs.get(name, pair) for name in ("row", "has_its_id"))
            is_same = pl.col("score") >= threshold - TOLERANCE
            if differences:
                scores = scores.hstack(differences(scores)["decisive", "borne_out"])
                # Someone who has moved may keep nothing but a name and an id.
                is_same |= pl.all_horizontal("has_its_id", "borne_out")
                is_same &= ~pl.col("decisive")
            return scores.filter(is_same).select("row", "score", record="left")

        work = replace(work, round=1, clean_sources=False, compares_versions=True)
        work = self._with_old_versions(work, pairs, positions)
        if self.comparator.defines("prepare"):
            work = work.with_rows(prepared=compare.prepare(work, self.comparator).rows)
        differences = self.comparator.differences(work)
        return work.save(self.comparator.compare(work)).map(accepted)

    def _with_old_versions(self, work: Work, pairs: Stored, positions: dict[str, int]) -> Work:
        records, size = work.records, work.size
        end = size + pairs.size
        cells = [_cell(positions.get(name)) for name in work.columns]

        def old_versions(part: Table) -> Table:
            present = records.find(part["record"])
            versions = present.gather(present["record"].search_sorted(part["record"]))
            old = part.select(cell.alias(str(n)) for n, cell in enumerate(cells)).to_struct()
            old = old.struct.rename_fields(present["cells"].struct.fields)
            return versions.with_columns(record=part["pair"] + size, cells=old)

        def candidates(part: Table) -> Table:
            closeness = pl.lit(CLOSEST, pl.UInt8)
            return part.select(left="record", right=pl.col("pair") + size, closeness=closeness)

        versions = work.save(pairs.map(old_versions), key="record")
        old_tokens = work.save(versions.map(tokens.tokenizing(work, self.tokenizer)))
        known, more = work.vocabulary, tokens.vocabulary_of(work, old_tokens)

        def recounted(current: Table, old: Table) -> Table:
            current = current.drop("frequency")
            both = pl.concat([current, old[current.columns]])  # A corrector may have dropped some.
            counts = (one.get("frequency", both["text"].hash()) for one in (known, more))
            return both.with_columns(frequency=pl.sum_horizontal(counts))

        edited = work.tokens.among(pairs.map(lambda part: part[["record"]]))
        sides = (one.by_range("record", end) for one in (edited, old_tokens))
        return work.with_rows(
            records=work.index(records, versions, end=end),
            tokens=work.save(work.group(recounted, *sides), key="record"),
            candidates=work.index(pairs.map(candidates), key="left"),
        )


def _cell(position: int | None) -> pl.Expr:
    return pl.repeat("", pl.len()) if position is None else CELLS.list.get(position)
