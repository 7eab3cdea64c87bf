"""The benchmarks' table is the same everywhere, and their scores are right."""

import hashlib
import runpy
from pathlib import Path

import pytest
from customers import save_speed_table, truth_of
from helpers import ROOT
from scoring import pairwise_scores


def digest(seed):
    path = save_speed_table(Path("customers.csv"), 500, seed)
    return hashlib.sha256(path.read_bytes() + truth_of(path).read_bytes()).hexdigest()[:16]


def test_a_seed_always_gives_the_same_table():
    # If this changes, the figures in docs/benchmarks.md have to be measured again.
    assert digest(seed=1) == "89dbf3473ddfabcd"
    assert digest(seed=2) != digest(seed=1)


@pytest.mark.parametrize("script", sorted(ROOT.glob("benchmarks/*.py")), ids=lambda path: path.stem)
def test_a_benchmark_finds_what_it_imports(script):
    if peer := {"splink_model": "splink", "lookup": "sklearn"}.get(script.stem):
        pytest.importorskip(peer, reason="needs the benchmarks extra")
    assert runpy.run_path(str(script))["__doc__"]


def test_scores_count_pairs():
    links, truth = Path("links.csv"), Path("truth.csv")
    truth.write_text("id,entity\na,1\nb,1\nc,2\nd,2\n")
    links.write_text("id,cluster\na,a\nb,a\nc,a\nd,d\n")
    assert pairwise_scores(links, truth) == pytest.approx(
        {"precision": 1 / 3, "recall": 1 / 2, "f1": 0.4}
    )

    links.write_text("id,cluster\na,a\nb,a\n")
    with pytest.raises(ValueError, match="lacks 2 of the records"):
        pairwise_scores(links, truth)
