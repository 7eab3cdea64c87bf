"""Clustering by maximal cliques, which are merged where they mostly overlap."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from pydantic import Field

from pipeline.api import TOLERANCE, Closure, Settings

Graph = Mapping[int, set[int]]

# A dense graph can have exponentially many cliques, so the search has a budget of set elements.
FREE_WORK, WORK_FOR_AN_EDGE = 300_000, 200
RECENT = 20  # a clique is compared with this many earlier cliques of each of its records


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
        if all(len(neighbours) == len(scores) - 1 for neighbours in scores.values()):
            return [scores.keys()]
        graph = {record: set(neighbours) for record, neighbours in scores.items()}
        groups = merged(maximal_cliques(graph) or greedy_cliques(graph), self.settings.overlap)

        # A record in several groups goes to the one where its scores add up to most.
        best: dict[int, tuple[float, int]] = {}
        for number, group in enumerate(groups):
            for record in group:
                total_score = sum(
                    score for other, score in scores[record].items() if other in group
                )
                best[record] = min(best.get(record, (0, 0)), (-total_score, number))
        return [
            [one for one in group if best[one][1] == number] for number, group in enumerate(groups)
        ]


def maximal_cliques(graph: Graph) -> list[frozenset[int]]:
    """Return all maximal cliques by Bron-Kerbosch with pivots, or none if that is over budget."""
    budget = FREE_WORK + WORK_FOR_AN_EDGE * sum(map(len, graph.values())) // 2
    cliques = []
    branches = [
        (
            frozenset([record]),
            {one for one in neighbours if one > record},
            {one for one in neighbours if one < record},
        )
        for record, neighbours in graph.items()
    ]
    while branches:
        clique, candidates, excluded = branches.pop()
        if not candidates:
            if not excluded:
                cliques.append(clique)
            continue
        budget -= len(candidates) * (len(candidates) + len(excluded))
        if budget < 0:
            return []
        pivot = max(
            candidates | excluded, key=lambda record: (len(graph[record] & candidates), record)
        )
        for record in sorted(candidates - graph[pivot]):
            branches.append(
                (clique | {record}, candidates & graph[record], excluded & graph[record])
            )
            candidates.remove(record)
            excluded.add(record)
    return cliques


def greedy_cliques(graph: Graph) -> list[frozenset[int]]:
    """Return maximal cliques that cover the graph, each grown from a record not yet covered."""
    cliques = []
    covered = set[int]()
    for start in sorted(graph):
        if start not in covered:
            clique = {start}
            candidates = graph[start]
            for record in sorted(candidates, key=lambda record: (-len(graph[record]), record)):
                if record in candidates:
                    clique, candidates = clique | {record}, candidates & graph[record]
            covered |= clique
            cliques.append(frozenset(clique))
    return cliques


def merged(cliques: list[frozenset[int]], overlap: float) -> list[set[int]]:
    """Return the unions of the cliques that are connected by a Jaccard overlap of `overlap`."""
    cliques = sorted(cliques, key=sorted)
    parents = list(range(len(cliques)))
    holders = defaultdict[int, list[int]](list)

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
