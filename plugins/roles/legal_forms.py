"""The legal forms of organisations, such as Ltd and GmbH."""

import functools
import re
from itertools import chain

from pipeline.api import Column

# These stand before a name as often as after it, and often with no space.
EAST_ASIAN = (
    "株式会社|株式會社|有限会社|合同会社|股份有限公司|有限责任公司|有限公司"
    r"|주식회사|유한회사|\([주유株有]\)|㈜|㈱"
)
_MORE = "sons group gruppe groupe holding holdings pty ао зао тоо ип"


@functools.cache
def legal_words() -> list[str]:
    """Return the one-word legal forms, in lower case and without dots."""
    from cleanco.termdata import terms_by_country, terms_by_type

    terms = chain(*terms_by_country.values(), *terms_by_type.values())
    words = {term.replace(".", "") for term in terms} | {*_MORE.split()}
    return sorted(word for word in words if re.fullmatch(r"\w\w+", word))


def legal_share(column: Column) -> float:
    """Return the share of cells that have a legal form.

    Only a few two-letter forms count, since others are also names, such as Da.
    """
    words = [word for word in legal_words() if len(word) > 2]
    if not column.share(r"\S\s+\S|[^\x00-\x7f]"):
        return 0.0
    short = r"\s(AG|KG|SA|BV|NV|AB|AS|Oy|Co|LP|(\p{L}\. ?){2,4})\.?$"
    return column.share(
        rf"(?i:[ ,]({'|'.join(words)})\.?$|^(ооо|оао|зао|ао|пао) )|{short}|{EAST_ASIAN}"
    )
