"""The kind of plugin that learns from people's answers."""

from pipeline.flow.rows import Rows, Table
from pipeline.protocols.plugin import Plugin
from pipeline.protocols.work import Work


class Learner(Plugin):
    """Adjusts the comparator's scores for all the pairs that are like those with a verdict.

    Its `fit` gets `work.examples`: `left`, `right`, `same`, the comparator's `score` and the
    features. It has the verdicts, and a sample of other pairs, for which `same` is null. A verdict
    from an earlier run may have no records, and 0 for a feature that it lacks.
    """

    kind = "learner"

    def prepare(self, work: Work) -> Rows:
        """Return one row for each `record`, with all that `describe` needs to know of it."""
        raise NotImplementedError

    def describe(self, left: Table, right: Table) -> Table:
        """From the prepared rows of both ends of some pairs, return their features as numbers.

        Features are kept by name in the result folder, and so must not reveal any record's text.
        """
        raise NotImplementedError

    def adjust(self, pairs: Table) -> Table:
        """From each pair's `score` and features, return its new `score` and its `likeliest` one.

        The score is for clustering, and should move only as far as the answers clearly support.
        The likeliest score is a bolder guess, by which the next questions are chosen.
        """
        raise NotImplementedError
