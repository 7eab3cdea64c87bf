"""Measure the published methods, and all the blockers and closures side by side.

    python benchmarks/methods.py phonetic|encoded|bank|choices... [--sets SETS]

SETS holds the public sets febrl3, febrl4, cora and dblp_acm, laid out as docs/accuracy.md says.
`bank` needs none of them, and `phonetic` measures only its invented records without them.
"""

import argparse
import itertools
import json
import os
import secrets
import sys
import tempfile
from pathlib import Path

import polars as pl
import yaml
from customers import customers, save, truth_of
from measuring import LUIGI, measure, quiet_link

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
# febrl4 has no mother's name, so the street's stands in for it.
FEBRL = {"given_name": "first", "surname": "last", "date_of_birth": "born", "address_1": "mother"}
CHOICES = [
    {"blocker": "neighbours"},
    {"blocker": "frequency"},
    {"blocker": {"name": "shared-terms", "top": 10}},
    {"blocker": "sorted-neighbourhood"},
    {"blocker": {"name": "join", "measure": "jaccard", "threshold": 0.5}},
    {"closure": "transitive"},
    {"closure": "cliques"},
]


def phonetic(sets: Path | None, folder: Path) -> None:
    public = {"febrl4": _febrl(sets, folder)} if sets else {}
    for name, files in {**public, "generated": _registers(folder)}.items():
        for recipe in ("phonetic", "predicate-1", "predicate-2"):
            settings = yaml.safe_load((EXAMPLES / f"{recipe}.yaml").read_text())
            if name == "febrl4" and recipe == "phonetic":
                settings["tokenizer"]["language"] = "english"
            found = quiet_link(**files, **settings, clean_sources=True)["metrics"]
            print(name, recipe, _figures(found, "pair_completeness", "reduction_ratio", "f1"))


def encoded(sets: Path, folder: Path) -> None:
    files, os.environ["DWM_SECRET"] = _febrl(sets, folder), secrets.token_hex()
    columns = ",".join(pl.read_csv(files["data"][0], n_rows=0).columns[1:])
    for number, file in enumerate(files["data"]):
        measure(
            [*LUIGI, "Encode", "--data", file, "--columns", columns, "--out", f"e{number}"], folder
        )
    data = [folder / "e0", folder / "e1"]
    summary = quiet_link(
        data, truth=files["truth"], config=EXAMPLES / "encoded.yaml", clean_sources=True
    )
    print("encoded febrl4", _figures(summary["metrics"], "precision", "recall", "f1"))


def bank(sets: Path | None, folder: Path) -> None:
    save(folder / "bank.csv", itertools.islice(customers(), 2_200_000))
    flags = [
        "--data",
        "bank.csv",
        "--truth",
        "bank-truth.csv",
        "--config",
        str(EXAMPLES / "bank.yaml"),
    ]
    usage = measure([*LUIGI, "Wash", *flags], folder)
    summary = json.loads((folder / "bank-washed/summary.json").read_text())
    print(
        f"bank: {usage.wall:.0f} s, {usage.megabytes['all']:,.0f} MB,",
        f"{summary['candidates']:,} candidates",
    )
    print(_figures(summary["metrics"], "precision", "recall", "f1"))


def choices(sets: Path, folder: Path) -> None:
    for choice in CHOICES:
        cells = []
        for name in ("febrl3", "cora", "dblp_acm"):
            sources = (
                {"source_column": "source", "clean_sources": True} if name == "dblp_acm" else {}
            )
            found = quiet_link(
                sets / name / "records.csv", truth=sets / name / "truth.csv", **sources, **choice
            )
            cells.append(
                f"{found['metrics']['f1']:.3f} ({found['candidates'] / found['records']:.0f})"
            )
        print(choice, *cells, sep=" | ")


def _figures(metrics: dict[str, float], *names: str) -> str:
    return ", ".join(f"{name} {metrics[name]:.4f}" for name in names)


def _febrl(sets: Path, folder: Path) -> dict[str, object]:
    records = pl.read_csv(sets / "febrl4/records.csv", infer_schema=False).rename(FEBRL)
    files = [str(folder / f"{name}.csv") for name in "ab"]
    for file, source in zip(files, records.partition_by("source", include_key=False), strict=True):
        source.write_csv(file)
    return {"data": files, "truth": sets / "febrl4/truth.csv"}


def _registers(folder: Path) -> dict[str, object]:
    """As in the paper: 6,458 and 13,046 records, of which 3,030 are in both."""
    rows = list(itertools.islice(customers(copies=[2]), 2 * (6_458 + 13_046 - 3_030)))
    files = [
        save(folder / "deaths.csv", rows[::2][:6_458], "d"),
        save(folder / "births.csv", rows[1::2][-13_046:], "b"),
    ]
    labels = (pl.read_csv(truth_of(file)) for file in files)
    pl.concat(labels).write_csv(folder / "truth.csv")
    return {"data": files, "truth": folder / "truth.csv"}


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    benchmarks = {one.__name__: one for one in (phonetic, encoded, bank, choices)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="+", choices=benchmarks)
    parser.add_argument("--sets", type=lambda path: Path(path).resolve())
    given = parser.parse_args()
    if not given.sets and {"encoded", "choices"} & set(given.names):
        parser.error("encoded and choices need --sets")
    for name in given.names:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[name](given.sets, Path(scratch))
