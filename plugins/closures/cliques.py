"""Clusters in which every record is like every other, merged where they mostly overlap."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from pydantic import Field

from pipeline.api import TOLERANCE, Closure, Settings

Graph = Mapping[int, set[int]]

# A dense graph can have exponentially many cliques, so the search has a budget of set elements.
FREE_WORK, WORK_FOR_AN_EDGE = 300_000, 200
RECENT = 20  # a clique is measured against so many earlier ones of each of its records


class CliqueSettings(Settings):
    overlap: float = Field(default=0.5, gt=0, le=1)
    """Two cliques merge if the Jaccard coefficient of their records is at least this."""


class Cliques(Closure):
    """Finds maximal cliques, merges those that overlap, and gives each record to one."""

    name = "cliques"
    settings: CliqueSettings

    def split(
        self, pairs: list[tuple[int, int, float]], threshold: float
    ) -> Iterable[Iterable[int]]:
        scores: defaultdict[int, dict[int, float]] = defaultdict(dict)
        for left, right, score in pairs:
            if score >= threshold - TOLERANCE:
                scores[left][right] = scores[right][left] = score
        if all(len(near) == len(scores) - 1 for near in scores.values()):
            return [scores.keys()]
        graph = {record: set(near) for record, near in scores.items()}
        groups = merged(maximal_cliques(graph) or greedy_cliques(graph), self.settings.overlap)

        best: dict[int, tuple[float, int]] = {}
        for number, group in enumerate(groups):
            for record in group:
                pull = sum(score for other, score in scores[record].items() if other in group)
                best[record] = min(best.get(record, (0, 0)), (-pull, number))
        return [
            [one for one in group if best[one][1] == number] for number, group in enumerate(groups)
        ]


def maximal_cliques(graph: Graph) -> list[frozenset[int]]:
    """By Bron and Kerbosch's search, with pivots. None are given if it outruns its budget."""
    budget = FREE_WORK + WORK_FOR_AN_EDGE * sum(map(len, graph.values())) // 2
    found = []
    branches = [
        (
            frozenset([record]),
            {one for one in near if one > record},
            {one for one in near if one < record},
        )
        for record, near in graph.items()
    ]
    while branches:
        clique, open_, closed = branches.pop()
        if not open_:
            found += [] if closed else [clique]
            continue
        if (budget := budget - len(open_) * (len(open_) + len(closed))) < 0:
            return []
        pivot = max(open_ | closed, key=lambda record: (len(graph[record] & open_), record))
        for record in sorted(open_ - graph[pivot]):
            branches.append((clique | {record}, open_ & graph[record], closed & graph[record]))
            open_.remove(record)
            closed.add(record)
    return found


def greedy_cliques(graph: Graph) -> list[frozenset[int]]:
    """Some maximal cliques that cover the graph, each grown from a record that is in none yet."""
    found, covered = [], set[int]()
    for start in sorted(graph):
        if start not in covered:
            clique, open_ = {start}, graph[start]
            for record in sorted(open_, key=lambda record: (-len(graph[record]), record)):
                if record in open_:
                    clique, open_ = clique | {record}, open_ & graph[record]
            covered |= clique
            found.append(frozenset(clique))
    return found


def merged(cliques: list[frozenset[int]], overlap: float) -> list[set[int]]:
    """The unions of cliques that chains of overlaps join."""
    cliques = sorted(cliques, key=sorted)
    parents, holders = list(range(len(cliques))), defaultdict[int, list[int]](list)

    def root(number: int) -> int:
        while parents[number] != number:
            parents[number] = parents[parents[number]]
            number = parents[number]
        return number

    for number, clique in enumerate(cliques):
        for other in {earlier for record in clique for earlier in holders[record][-RECENT:]}:
            shared = len(clique & cliques[other])
            if shared / (len(clique) + len(cliques[other]) - shared) >= overlap - TOLERANCE:
                lesser, greater = sorted((root(number), root(other)))
                parents[greater] = lesser
        for record in clique:
            holders[record].append(number)
    groups = defaultdict[int, set[int]](set)
    for number, clique in enumerate(cliques):
        groups[root(number)] |= clique
    return list(groups.values())
