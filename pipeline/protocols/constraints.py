"""The kind of plugin that gives rules which whole clusters must obey."""

from pydantic import JsonValue

from pipeline.flow.rows import Rows, Table
from pipeline.protocols.plugin import Plugin
from pipeline.protocols.work import Work


class Constraint(Plugin):
    """Says which records cannot, or must, be in one cluster. Define either method, or both.

    Each returns rows of `record`, `rule` and `value`. The rule is a text that the user is shown,
    and a record has one value at most for each. A record with no row is free of the rule.
    """

    kind = "constraint"

    def cannot_link(self, work: Work) -> Rows:
        """Records with different values of one rule never share a cluster."""
        raise NotImplementedError

    def must_link(self, work: Work) -> Rows:
        """Records with the same value of one rule share a cluster, unless a cannot-link forbids it.

        A value that implausibly many records have is reported and left out.
        """
        raise NotImplementedError

    def suggest(self, work: Work, answers: Table) -> JsonValue:
        """Optional: return the settings that people's answers amount to, or None.

        `answers` has `left`, `right`, `same`, and whether the matcher had `linked` the pair.
        """
        return None
