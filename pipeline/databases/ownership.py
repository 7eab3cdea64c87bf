"""The comment by which a table that we made is told from any other.

It is dropped with its table, so a later table of the same name is never taken for ours.
"""

from pipeline.fingerprints import fingerprint
from pipeline.protocols.databases import DatabaseTable


def comment_on(name: str, version: str) -> str:
    """Return the comment for a table. `version` is a hash of the result that it holds."""
    return f"Made by The Data Washing Machine, which may replace it. {fingerprint(name)} {version}"


def is_ours(table: DatabaseTable) -> bool:
    """A table that someone has renamed is theirs."""
    return (table.comment or "").startswith(comment_on(table.name, ""))
