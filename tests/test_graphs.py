"""Pairs from blocks and components from links, against plain references."""

import dataclasses
import random
from itertools import combinations, pairwise

import networkx as nx
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.api import Blocker, Closure
from pipeline.clustering.components import components
from pipeline.clustering.constraints import Constraints
from pipeline.phases.matching import block
from pipeline.phases.matching import close as clusters
from pipeline.protocols.outcomes import InputTable


def with_records(work, size, parts):
    records = work.load([pl.DataFrame({"line": range(size)})]).numbered("record")
    return dataclasses.replace(work, inputs={"records": InputTable(records, [])}, fixed_parts=parts)


def loaded(work, rows, *columns):
    schema = dict.fromkeys(columns, pl.UInt32)
    return work.load(
        pl.DataFrame(rows[p :: work.parts], schema, orient="row") for p in range(work.parts)
    )


def assert_components(work, edges):
    found = pl.concat(components(work, loaded(work, edges, "left", "right"), len(edges)).tables())
    expected = [
        (node, min(nodes)) for nodes in nx.connected_components(nx.Graph(edges)) for node in nodes
    ]
    assert found["record", "cluster"].rows() == sorted(expected)


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 39), st.integers(0, 39)), max_size=60),
    st.sampled_from([1, 2, 7]),
)
def test_components_agree_with_networkx(work, edges, parts):
    assert_components(with_records(work, 40, parts), edges)


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_long_chain_takes_few_rounds(work, tmp_path, shuffled):
    nodes = random.Random(1).sample(range(2000), 2000) if shuffled else range(2000)
    assert_components(with_records(work, 2000, 7), list(pairwise(nodes)))
    assert len(list((tmp_path / "work").iterdir())) < 20  # each round saves one data set


@pytest.mark.parametrize("centre", [0, 1999])
def test_a_giant_star_makes_no_giant_part(work, tmp_path, centre):
    assert_components(with_records(work, 2000, 8), [(centre, leaf) for leaf in range(2000)])
    parts = [pl.read_ipc(part) for part in (tmp_path / "work").glob("*/*.arrow")]
    assert max(part.height for part in parts if "line" not in part.columns) < 300


class Greedy(Closure):
    def split(self, pairs, threshold):
        return [{record for pair in pairs for record in pair[:2]}]


@pytest.mark.parametrize("parts", [1, 3])
def test_only_an_oversize_component_is_cut_at_its_weakest_links(work, monkeypatch, parts):
    monkeypatch.setattr(clusters, "LARGEST_REFINED", 3)
    links = [(0, 1, 0.99), (1, 2, 0.8), (2, 3, 0.99), (3, 4, 0.6), (4, 5, 0.8), (7, 8, 0.6)]
    scores = pl.DataFrame(
        links, {"left": pl.UInt32, "right": pl.UInt32, "score": float}, orient="row"
    )
    work = with_records(work, 9, parts)
    saved = work.save(work.load([scores]), key="left")
    work = work.with_rows(scores=saved, tokens=saved)
    found = pl.concat(clusters.close(work, Greedy(), 0.5, Constraints()).rows.tables())
    assert dict(found.rows()) == {0: 0, 1: 0, 2: 2, 3: 2, 4: 4, 5: 4, 7: 7, 8: 7}


class GivenKeys(Blocker):
    def blocks(self, tokens):
        return tokens


def candidates(work, keys):
    return block.block(work.with_rows(tokens=loaded(work, keys, "record", "key")), GivenKeys()).rows


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.integers(0, 19), st.integers(0, 6)), max_size=50),
    st.sampled_from([1, 2, 7]),
)
def test_candidates_are_the_pairs_that_share_a_key(work, keys, parts):
    found = pl.concat(candidates(with_records(work, 20, parts), keys).tables()).rows()
    assert found == sorted(
        {(a, b) for (a, x), (b, y) in combinations(sorted(keys), 2) if x == y and a != b}
    )


def test_a_giant_block_is_split_evenly(work, monkeypatch):
    monkeypatch.setattr(block, "PAIRS_IN_A_PART", 10_000)
    found = candidates(with_records(work, 500, 2), [(record, 0) for record in range(500)])
    assert found.size == 500 * 499 // 2
    assert max(found.sizes) < 11_000
