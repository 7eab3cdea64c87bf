"""Finds the cells that say that someone must not be contacted, so that no merge loses one."""

import re

import polars as pl

from pipeline.values.filler import is_filler, says_no, says_yes

# A yes in a column with such a name is a restriction.
FORBIDDING = re.compile(
    r"opt(ed)? ?out|do ?not|\bdon ?t|\bdn[cmes]\b|\bno (contact|e ?mail|mail|call|post|sms|market)"
    r"|unsub|suppress|black ?list|blocked|gone ?away|withdr[ae]w|revoked"
    r"|\bstop (contact|e ?mail|mail|call|post|sms|market)"
    r"|decease|\bdead\b|\bdied\b|death|overleden|afgemeld"
    r"|abgemeldet|sperr|widerspruch|widerruf|verstorben|keine? (werbung|kontakt|newsletter)"
    r"|d[eé]sabonn|d[eé]sinscri|d[eé]c[eé]d|ne pas|fallecid|falecid|n[aã]o contat"
    r"|отказ|отписа|умер|退订|已故|配信停止|死亡|수신 ?거부|사망"
)
# So is a no in a column with such a name.
PERMITTING = re.compile(
    r"opt(ed)? ?in|consent|subscribe|newsletter|permission|contactable|mailable|\balive\b"
    r"|\b(ok|okay|can|may|allows?|accepts?) (to )?(contact|e ?mail|mail|call|phone|sms|market)"
    r"|(contact|mail|call|sms|marketing) (ok|allowed)|^marketing$"
    r"|einwilligung|zustimmung|toestemming|согласие|同意|수신 ?동의"
)
# Some systems write a word for the state in place of a yes or a no.
UNRESTRICTED = (
    r"(?i)^\s*(allow(ed)?|alive|living|subscribed|opt(ed)?[ _-]?in"
    r"|not[ _-]?(deceased|opted[ _-]?out|unsubscribed|suppressed|blocked|set)"
    r"|erlaubt|lebend|angemeldet|vivante?|viv[oa])\s*$"
)
REFUSED = (
    r"(?i)\b(no|not|never|withdrawn|withheld|refused|denied|declined|revoked|rejected|objected"
    r"|widerrufen|abgelehnt|verweigert|refusé|retiré|denegado|retirado)\b"
)
# These words are a restriction in a status or a note too.
WARNING = (
    r"(?i)^\s*no[ _-]?(contact|calls?|e?-?mails?|marketing)\s*$"
    r"|\b((do[ _-]?not|don\W?t|never)[ _-]?(contact|call|e?-?mail|phone|text|disturb|solicit)"
    r"|dnc|opt(ed)?[ _-]?out"
    r"|unsubscribed|deceased|passed away|verstorben|abgemeldet|décédée?|désabonnée?|fallecid[oa])\b"
)
WARNING_ROLES = ("status", "note", "flag", "category", "other")


def is_restriction(column: str, role: str) -> pl.Expr | None:
    """Return a test of whether `value` is an opt-out, a refusal or a notice of death.

    Return None if this column cannot hold one.
    """
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", column).lower().strip()
    value = pl.col("value")
    if FORBIDDING.search(name):
        return says_yes(value) & ~value.str.contains(UNRESTRICTED)
    if PERMITTING.search(name):
        refuses = value.str.contains(REFUSED) & ~is_filler(value)
        return says_no(value) | refuses | value.str.contains(WARNING)
    return value.str.contains(WARNING) if role in WARNING_ROLES else None
