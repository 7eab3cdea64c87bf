"""Parses SQL with `TOP n` and `GROUP BY ENTITY WITH MATCHER name`, which sqlglot lacks."""

import functools
import re
from dataclasses import dataclass

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import ParseError, SqlglotError

from pipeline.api import Mistake

LONGEST, SHOWN = 20_000, 40
TOP = re.compile(r"(?i)TOP(\s+\d{1,18}\b|\s*\(\s*\d{1,18}\s*\))")
WITH_MATCHER = re.compile(
    r"""(?i)\s+WITH\s+MATCHER\s+(?!HAVING\b|ORDER\b|LIMIT\b)(['"]?)([\w.-]+)\1"""
)
CLAUSES = {"expressions", "from_", "having", "order", "limit"}
CURES = {
    "where": "WHERE cannot be used. Filter the entities with HAVING",
    "group": "only GROUP BY ENTITY is possible",
    "joins": "a query reads one table",
}


class SqlDialect(sqlglot.Dialect):
    NULL_ORDERING = "nulls_are_last"

    class Tokenizer(sqlglot.tokens.Tokenizer):
        IDENTIFIERS = ['"', "`", ("[", "]")]  # noqa: RUF012


@dataclass(frozen=True)
class Syntax:
    sql: str
    select: exp.Select
    top: int | None
    matcher: str | None

    def error_at(self, node: exp.Expr, reason: str) -> Mistake:
        offsets = [inner.meta["start"] for inner in node.walk() if "start" in inner.meta]
        return error_at(self.sql, min(offsets, default=0), reason)


@functools.lru_cache(maxsize=8)  # Luigi asks each phase of a query many times what it needs.
def parse(sql: str) -> Syntax:
    if len(sql) > LONGEST:
        raise Mistake(f"The query is over {LONGEST:,} characters long. Shorten it.")
    try:
        plain, top, matcher = _without_extensions(sql)
        statements = [one for one in sqlglot.parse(plain, SqlDialect) if one]
    except ParseError as error:
        first = error.errors[0] if error.errors else {}
        lines = plain.split("\n")[: (first.get("line") or 1) - 1]
        column = (first.get("col") or 0) - len(first.get("highlight") or "")
        at = sum(len(line) + 1 for line in lines) + column
        raise error_at(sql, at, "this is not valid here, or something is missing") from None
    except SqlglotError:
        at = max(map(sql.rfind, "'\"`[*"))
        raise error_at(sql, at, "a quote or a comment is not closed") from None
    except RecursionError:
        raise Mistake("The query is nested too deeply. Simplify it.") from None
    if len(statements) != 1 or not isinstance(select := statements[0], exp.Select):
        raise error_at(sql, 0, "a query is one SELECT statement")
    found = Syntax(sql, select, top, matcher)
    for clause, value in select.args.items():
        if value and clause not in CLAUSES:
            reason = CURES.get(clause, f"{clause.strip('_').upper()} cannot be used")
            node = value[0] if isinstance(value, list) else value
            raise found.error_at(node if isinstance(node, exp.Expr) else select, reason)
    return found


def error_at(sql: str, at: int, reason: str) -> Mistake:
    """Build an error that gives the line and column of offset `at`, and quotes from there."""
    at = min(max(at, 0), len(sql))
    line, column = sql.count("\n", 0, at) + 1, at - sql.rfind("\n", 0, at)
    quoted = " ".join(sql[at : at + SHOWN].split())
    sentence = reason if reason.endswith((".", "?")) else f"{reason}."
    return Mistake(f"In the query, line {line}, column {column}, at `{quoted}`:\n{sentence}")


def _without_extensions(sql: str) -> tuple[str, int | None, str | None]:
    """Return plain SQL, the TOP and the matcher. Spaces keep all offsets as they were."""
    tokens, top, matcher = sqlglot.tokenize(sql, SqlDialect), None, None
    quoted = (TokenType.STRING, TokenType.IDENTIFIER)
    words = ["" if token.token_type in quoted else token.text.upper() for token in tokens]
    spans = []
    if words[:2] == ["SELECT", "TOP"] and (found := TOP.match(sql, tokens[1].start)):
        top = int(found[1].strip().strip("()"))
        spans.append(found.span())
    for at, token in enumerate(tokens):
        if words[at : at + 2] == ["GROUP BY", "ENTITY"]:
            end = tokens[at + 1].end + 1
            if words[at + 2 : at + 3] == ["WITH"]:
                if not (found := WITH_MATCHER.match(sql, end)):
                    raise error_at(sql, tokens[at + 2].start, "write WITH MATCHER and its name")
                matcher, end = found[2], found.end()
            spans.append((token.start, end))
            break
    for start, end in spans:
        sql = sql[:start] + re.sub(r"\S", " ", sql[start:end]) + sql[end:]
    return sql, top, matcher
