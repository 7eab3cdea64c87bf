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
from pipeline.flow.stored import Stored
from pipeline.protocols.batches import Clusters, LookUp, Match, Pairs, Token, token_lists
from pipeline.protocols.cleaning import Mender, Rule
from pipeline.protocols.constraints import Constraint
from pipeline.protocols.databases import Database
from pipeline.protocols.learning import Learner
from pipeline.protocols.plugin import Plugin
from pipeline.protocols.readers import Reader
from pipeline.protocols.roles import Role
from pipeline.protocols.work import Work
from pipeline.protocols.writers import Writer

PAIRS_IN_A_BATCH = 500_000


class Tokenizer(Plugin):
    """Cuts cells into tokens."""

    kind = "tokenizer"

    uses_roles: ClassVar[bool] = False
    """Whether to leave out the columns that say nothing, and to join a date's three columns."""

    def tokens(self, text: str) -> Iterable[str]:
        """Return the tokens of one cell."""
        raise NotImplementedError

    def tokenize(self, cells: Table) -> Table:
        """Take `record`, `column` and `text` for each filled cell. Return them for each token."""
        tokens = [list(self.tokens(text)) for text in cells["text"]]
        return cells.with_columns(text=pl.Series(tokens, dtype=pl.List(pl.String))).explode("text")


class Corrector(Plugin):
    """Mends tokens before the matching. Frequencies are counted again afterwards."""

    kind = "corrector"

    uses_candidates: ClassVar[bool] = False
    """Whether to block first, so that `work.candidates` is there."""

    def correct(self, work: Work) -> Rows:
        """Return `work.tokens` corrected: `record`, `column`, `text`. Keep a record in one part."""
        raise NotImplementedError


class Blocker(Plugin):
    """Chooses the pairs of records that are worth comparing."""

    kind = "blocker"

    def keys(self, tokens: list[Token]) -> Iterable[str]:
        """Return the blocking keys of one record. Records that share a key are compared."""
        raise NotImplementedError

    def blocks(self, tokens: Table) -> Table:
        """Take the tokens of many records. Return `record` and the columns that form a key."""
        lists = token_lists(tokens)
        rows = [(record, key) for record in lists for key in self.keys(lists[record])]
        return Table(rows, schema={"record": pl.UInt32, "key": pl.String}, orient="row")

    def keyed(self, work: Work) -> Rows:
        """Like `blocks`, for the whole input. Define it if keys need more than the tokens."""
        return work.tokens.map(self.blocks)

    def candidates(self, work: Work) -> Rows:
        """Return pairs as `left` and `right`, in any order and with any repeats, instead of keys.

        A `closeness` from 0 to 255 may go with them. A comparator can learn from it what to skip.
        """
        raise NotImplementedError

    def index(self, work: Work) -> Stored:
        """Save what `look_up` needs. If it is defined, `candidates` gets `work.indexed` too."""

        def keys(tokens: Table) -> Table:
            # A token that occurs once will occur twice, with the record that is looked up.
            return _hashed_keys(self.blocks(tokens.with_columns(pl.col("frequency").clip(2))))

        side = work.tokens.map(keys).by_range("key", 2**64 - 2)
        return work.save(work.group(lambda part: part.unique().sort("key", "record"), side), "key")

    def extend(self, work: Work, added: Stored, earlier_size: int) -> Stored:
        """Return `work.indexed`, which has the first `earlier_size` records, with these tokens."""
        return self.index(work)

    def look_up(self, work: Work) -> Callable[[Table], Table]:
        """Return a function from some records' tokens to their candidates in `work.indexed`.

        It gives each record as `right` with its candidates as `left`, in order of `right`, and any
        `closeness`. A record from `work.size` on is in no index, and has no effect on the others.
        """
        index = work.indexed

        def candidates(tokens: Table) -> Table:
            keys = _hashed_keys(self.blocks(tokens)).rename({"record": "right"})
            pairs = index.find(keys["key"]).join(keys, on="key").select("right", left="record")
            return pairs.filter(pl.col("left") != pl.col("right")).unique().sort("right", "left")

        return candidates

    @classmethod
    def can_look_up(cls) -> bool:
        return cls.defines("look_up") or not (cls.defines("keyed") or cls.defines("candidates"))

    def join(self, work: Work) -> Rows:
        """Optional, for the Join task: return `left`, `right` and `score` from `work.records`."""
        raise NotImplementedError


def _hashed_keys(keys: Table) -> Table:
    return keys.select(pl.col("record").cast(pl.UInt32), key=pl.struct(pl.exclude("record")).hash())


class Comparator(Plugin):
    """Scores pairs of records from 0 to 1."""

    kind = "comparator"

    def score(self, left: list[Token], right: list[Token]) -> float:
        """Return the score of one pair."""
        raise NotImplementedError

    def scores(self, pairs: Pairs) -> Sequence[float] | Array:
        """Return a score for each row of `pairs.table`."""
        lists = token_lists(pairs.tokens)
        return [self.score(lists[a], lists[b]) for a, b in pairs.table["left", "right"].rows()]

    def compare(self, work: Work) -> Rows:
        """Return `left`, `right` and `score`. Define it if a score needs more than the pair."""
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
        """Optional: return each `record` in any form. It is kept as `work.prepared`."""
        raise NotImplementedError

    def on_demand(
        self, work: Work, around: Callable[[pl.Series], Table]
    ) -> Callable[[Table], Array]:
        """For `Query`: return a function that gives a few candidates their first-round scores.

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

    def look_up(self, work: Work) -> Callable[[LookUp], Table]:
        """For `Match`: return a function that gives a `score` to each candidate of some records.

        One record's scores must not depend on the others. Any further columns break ties.
        """
        return lambda pairs: Table({"score": pl.Series(self.scores(pairs), dtype=pl.Float64)})

    @classmethod
    def can_look_up(cls) -> bool:
        return cls.defines("look_up") or not cls.defines("compare")

    def differences(self, work: Work) -> Callable[[Table], Table] | None:
        """Optional: return a function that says what speaks against any pairs, scored or not.

        For each row of `left` and `right` it gives a `reason`, such as "differ in size", or null.
        It says whether that is `decisive`: no cluster will hold such a pair, which must score under
        0.5. And it says whether the pair is `borne_out` by all that identifies a thing, in which
        case an edited record keeps its entity if it keeps its id. It has the first round's model.
        """
        return None

    def table_doubts(self, work: Work) -> list[str]:
        """Return a sentence for the user on each doubt about the whole table."""
        return []

    def align(self, pair: Pairs) -> list[Match]:
        """For `Explain`: pair up the tokens of two records. By default only equal ones match."""
        lists = token_lists(pair.tokens)
        left, right = (lists[record] for record in pair.table.row(0))
        matches = []
        for token in left:
            mate = right.pop(right.index(token)) if token in right else None
            matches.append(Match(token, mate, 1, mate is not None))
        return matches + [Match(None, token, 1, 0) for token in right]

    def doubtful(self, threshold: float) -> tuple[float, float]:
        """Return the range of scores that are worth a person's review. Its top is excluded."""
        return threshold / 5, 1 - (1 - threshold) / 5


class Closure(Plugin):
    """Turns links into clusters: their connected components, unless it splits those further."""

    kind = "closure"

    def split(
        self, pairs: list[tuple[int, int, float]], threshold: float
    ) -> Iterable[Iterable[int]]:
        """Split one component into clusters, given its scored pairs. Others stand alone."""
        raise NotImplementedError

    def refine(self, components: Clusters) -> Table:
        """Return `record` and `cluster`. Any label will do that is unique within the batch."""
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
        """Return those of `clusters.table["cluster"]` that are good."""
        lists = token_lists(clusters.tokens)
        return [
            cluster
            for cluster, records in clusters.table.group_by("cluster").agg("record").rows()
            if self.accepts([lists[record] for record in records])
        ]

    def doubts(self, work: Work) -> Rows:
        """Return the doubtful `cluster`s of `work.closed`. Define it to look between clusters."""
        raise NotImplementedError

    def next_threshold(self, threshold: float, finished_round: int) -> float | None:
        """Return the threshold for another round. None, or more than 1, ends the run."""
        return round(threshold + 0.05, 9)


class Tuner(Plugin):
    """Discovers the settings of the method that names it, where the user gives none."""

    kind = "tuner"

    teacher: ClassVar[str]
    """Another method. It runs first, and its `work.candidates` and `work.clusters` are given."""

    def tune(self, work: Work) -> dict[str, Any]:
        """Return settings as a config file gives them. `work.tokens` are the tuned method's."""
        raise NotImplementedError


class Encoder(Plugin):
    """Turns a record into something that can be compared, but not read."""

    kind = "encoder"

    def encode(self, cells: Table) -> pl.Series:
        """Return a text for each row of the chosen columns."""
        raise NotImplementedError


KINDS: tuple[type[Plugin], ...] = (
    Tokenizer,
    Corrector,
    Blocker,
    Comparator,
    Closure,
    Judge,
    Tuner,
    Role,
    Constraint,
    Learner,
    Mender,
    Rule,
    Encoder,
    Reader,
    Writer,
    Database,
)
