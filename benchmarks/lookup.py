"""How often `Match` is right on public sets with two sources, beside character TF-IDF.

    python benchmarks/lookup.py SETS [NAME...]

The source that comes last by name is the list, and the other is the reference: first as a file, and
then as the result of a `Link`. It needs the `benchmarks` extra.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl
from measuring import quietly
from sklearn.feature_extraction.text import TfidfVectorizer

import pipeline

SETS = ["abt_buy", "hospital_names", "japanese_firms", "febrl4"]
ROWS_AT_ONCE = 500


def by_tf_idf(listed: pl.DataFrame, reference: pl.DataFrame) -> pl.Series:
    """Return the reference's nearest id by the cosine of character pairs and triples."""
    text = pl.concat_str(pl.exclude("id"), separator=" ", ignore_nulls=True)
    ours, theirs = (table.select(text).to_series() for table in (listed, reference))
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3)).fit([*ours, *theirs])
    rows, known = vectorizer.transform(ours), vectorizer.transform(theirs).T
    nearest = [
        (rows[start : start + ROWS_AT_ONCE] @ known).toarray().argmax(axis=1)
        for start in range(0, listed.height, ROWS_AT_ONCE)
    ]
    return reference["id"].gather([row for some in nearest for row in some])


def by_match(listed: pl.DataFrame, reference: pl.DataFrame, as_result: bool) -> pl.DataFrame:
    with tempfile.TemporaryDirectory() as out, quietly():
        return pipeline.match(listed, pipeline.link(reference, out=out) if as_result else reference)


def measure(folder: Path) -> None:
    records = pl.read_csv(folder / "records.csv", infer_schema=False)
    entities = dict(pl.read_csv(folder / "truth.csv", infer_schema=False).rows())
    reference, listed = records.sort("source", "id").partition_by("source", include_key=False)
    half = reference.gather_every(2)

    def entity(ids: pl.Series) -> pl.Series:
        return ids.replace_strict(entities, default=None)

    own = entity(listed["id"])
    has_match, keeps_match = (own.is_in(entity(one["id"]).implode()) for one in (reference, half))

    def right(ids: pl.Series) -> float:
        return (entity(ids) == own).fill_null(False).filter(has_match).mean()

    baseline = right(by_tf_idf(listed, reference))
    print(f"{folder.name}: TF-IDF's first choice is right for {baseline:.4f}")
    for name, as_result in (("a file", False), ("a result", True)):
        found = by_match(listed, reference, as_result)
        lost = by_match(listed, half, as_result)["match"].filter(has_match & ~keeps_match)
        figures = {
            "first choice": right(found["match"].fill_null(found["runner_up"])),
            "recall": right(found["match"]),
            "precision": (entity(found["match"]) == own).mean() or 0,
            "given another once theirs is removed": lost.is_not_null().mean(),
        }
        print(f"  against {name}:", ", ".join(f"{key} {n:.4f}" for key, n in figures.items()))


if __name__ == "__main__":
    for name in sys.argv[2:] or SETS:
        measure(Path(sys.argv[1], name))
