"""The kinds of plugin.

A kind lists its methods from the simplest to the most general. Each general one is written in
terms of the one before it, so an author defines just one.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, ClassVar

import polars as pl

from pipeline.flow.arrays import Array, runs
from pipeline.flow.rows import Rows, Table
from pipeline.protocols.batches import Clusters, Match, Pairs, Token, token_lists
from pipeline.protocols.cleaning import Mender, Rule
from pipeline.protocols.constraints import Constraint
from pipeline.protocols.learning import Learner
from pipeline.protocols.plugin import Plugin
from pipeline.protocols.roles import Role
from pipeline.protocols.work import Work

PAIRS_IN_A_BATCH = 500_000


class Tokenizer(Plugin):
    """Cuts cells into tokens."""

    kind = "tokenizer"

    uses_roles: ClassVar[bool] = False
    """Whether to leave out the columns that say nothing, and to join a date's three columns."""

    def tokens(self, text: str) -> Iterable[str]:
        """The tokens of one cell."""
        raise NotImplementedError

    def tokenize(self, cells: Table) -> Table:
        """From `record`, `column`, `text` of each filled cell, those of each token, in order."""
        tokens = [list(self.tokens(text)) for text in cells["text"]]
        return cells.with_columns(text=pl.Series(tokens, dtype=pl.List(pl.String))).explode("text")


class Corrector(Plugin):
    """Mends tokens before the matching. Frequencies are counted again afterwards."""

    kind = "corrector"

    uses_candidates: ClassVar[bool] = False
    """Whether to block first, so that `work.candidates` is there."""

    def correct(self, work: Work) -> Rows:
        """`work.tokens` as they should be: `record`, `column`, `text`, a record in one part."""
        raise NotImplementedError


class Blocker(Plugin):
    """Chooses the pairs of records that are worth comparing."""

    kind = "blocker"

    def keys(self, tokens: list[Token]) -> Iterable[str]:
        """The keys of one record. Records that share a key are compared."""
        raise NotImplementedError

    def blocks(self, tokens: Table) -> Table:
        """From the tokens of many records, `record` and one or more columns that form a key."""
        lists = token_lists(tokens)
        rows = [(record, key) for record in lists for key in self.keys(lists[record])]
        return Table(rows, schema={"record": pl.UInt32, "key": pl.String}, orient="row")

    def keyed(self, work: Work) -> Rows:
        """The same for the whole input, where the keys are made of more than the tokens."""
        return work.tokens.map(self.blocks)

    def candidates(self, work: Work) -> Rows:
        """`left` and `right`, in any order and with any repeats, where keys will not do.

        A `closeness` from 0 to 255 may go with them. A comparator can learn from it what to skip.
        """
        raise NotImplementedError

    def join(self, work: Work) -> Rows:
        """Optional, for the Join task: each pair's `left`, `right` and `score`, with no tokens."""
        raise NotImplementedError


class Comparator(Plugin):
    """Scores pairs of records from 0 to 1."""

    kind = "comparator"

    def score(self, left: list[Token], right: list[Token]) -> float:
        """The score of one pair."""
        raise NotImplementedError

    def scores(self, pairs: Pairs) -> Sequence[float] | Array:
        """A score for each row of `pairs.table`."""
        lists = token_lists(pairs.tokens)
        return [self.score(lists[a], lists[b]) for a, b in pairs.table["left", "right"].rows()]

    def compare(self, work: Work) -> Rows:
        """`left`, `right` and `score`, for a comparator that needs more than the pair itself."""
        records, tokens = work.records, work.tokens

        def score_part(part: Table) -> Table:
            scores = pl.Series("score", dtype=pl.Float64)
            for batch in part.iter_slices(PAIRS_IN_A_BATCH):
                scores.append(
                    pl.Series(self.scores(Pairs(batch, records, tokens)), dtype=pl.Float64)
                )
            return part.select("left", "right", scores)

        return work.candidates.map(score_part)

    def prepare(self, work: Work) -> Rows:
        """Optional: each `record` in a form of its own, kept for all rounds as `work.prepared`."""
        raise NotImplementedError

    def on_demand(
        self, work: Work, around: Callable[[pl.Series], Table]
    ) -> Callable[[Table], Array]:
        """For `Query`: a function that gives a few candidates the scores of a first round.

        `around` gives all the candidates that have any of some records. A pair that `compare`
        would leave out gets NaN.
        """

        def scores(pairs: Table) -> Array:
            some = work.save(work.load([pairs]), key="left")
            found = self.compare(work.with_rows(candidates=some))
            scored = pairs.join(
                work.collect(found), ["left", "right"], how="left", maintain_order="left"
            )
            return scored["score"].cast(pl.Float64).to_numpy()

        return scores

    def differences(self, work: Work) -> Callable[[Table], Table] | None:
        """Optional: a function that says of any pairs, scored or not, what speaks against them.

        For each row of `left` and `right` it gives a `reason`, such as "differ in size", or null.
        It says whether that is `decisive`: no cluster will hold such a pair, which must score under
        0.5. And it says whether the pair is `borne_out` by all that identifies a thing, in which
        case an edited record keeps its entity if it keeps its id. It has the first round's model.
        """
        return None

    def table_doubts(self, work: Work) -> list[str]:
        """Sentences on any doubt about the whole table, which the user is shown."""
        return []

    def align(self, pair: Pairs) -> list[Match]:
        """For `Explain`: how the tokens of one pair meet. By default, only equal ones do."""
        lists = token_lists(pair.tokens)
        left, right = (lists[record] for record in pair.table.row(0))
        matches = []
        for token in left:
            mate = right.pop(right.index(token)) if token in right else None
            matches.append(Match(token, mate, 1, mate is not None))
        return matches + [Match(None, token, 1, 0) for token in right]

    def doubtful(self, threshold: float) -> tuple[float, float]:
        """From which score, and up to which, a pair is worth a person's review."""
        return threshold / 5, 1 - (1 - threshold) / 5


class Closure(Plugin):
    """Turns links into clusters: their connected components, unless it splits those further."""

    kind = "closure"

    def split(
        self, pairs: list[tuple[int, int, float]], threshold: float
    ) -> Iterable[Iterable[int]]:
        """From the scored pairs of one component, its clusters. A record in none stands alone."""
        raise NotImplementedError

    def refine(self, components: Clusters) -> Table:
        """`record` and `cluster`, where any label will do that is unique within the batch."""
        pairs = components.pairs.sort("cluster", maintain_order=True)
        scored = pairs["left", "right", "score"].rows()
        clusters = [
            cluster
            for start, end in pairwise(runs(pairs["cluster"].to_numpy()))
            for cluster in self.split(scored[start:end], components.threshold)
        ]
        rows = [(record, label) for label, cluster in enumerate(clusters) for record in cluster]
        return Table(rows, schema={"record": pl.UInt32, "cluster": pl.UInt32}, orient="row")


class Judge(Plugin):
    """Accepts a cluster for good, or sends its records round again."""

    kind = "judge"

    def accepts(self, records: list[list[Token]]) -> bool:
        """Whether one cluster is good."""
        raise NotImplementedError

    def accepted(self, clusters: Clusters) -> Sequence[int] | pl.Series:
        """The good ones among `clusters.table["cluster"]`."""
        lists = token_lists(clusters.tokens)
        return [
            cluster
            for cluster, records in clusters.table.group_by("cluster").agg("record").rows()
            if self.accepts([lists[record] for record in records])
        ]

    def doubts(self, work: Work) -> Rows:
        """The doubtful `cluster`s of `work.closed`, for a judge that looks beyond each cluster."""
        raise NotImplementedError

    def next_threshold(self, threshold: float, finished_round: int) -> float | None:
        """The threshold for another round. None, or more than 1, ends the run."""
        return round(threshold + 0.05, 9)


class Tuner(Plugin):
    """Discovers the settings of the method that names it, where the user gives none."""

    kind = "tuner"

    teacher: ClassVar[str]
    """Another method. It runs first, and its `work.candidates` and `work.clusters` are given."""

    def tune(self, work: Work) -> dict[str, Any]:
        """Settings as a config file would give them. `work.tokens` are the tuned method's."""
        raise NotImplementedError


class Encoder(Plugin):
    """Turns a record into something that can be compared, but not read."""

    kind = "encoder"

    def encode(self, cells: Table) -> pl.Series:
        """A text for each row of the chosen columns."""
        raise NotImplementedError


KINDS: tuple[type[Plugin], ...] = (
    *(Tokenizer, Corrector, Blocker, Comparator, Closure, Judge, Tuner),
    *(Role, Constraint, Learner, Mender, Rule, Encoder),
)
