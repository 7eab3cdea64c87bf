"""Groups columns into addresses, so that a golden record takes each whole from one member."""

import re
from collections.abc import Mapping

# In the order of how well each tells one address from another.
ROLES = (
    *("street", "postcode", "town", "house_number", "unit"),
    *("street_word", "region", "country", "coordinate"),
)


def addresses(roles: Mapping[str, str]) -> list[list[str]]:
    """Return the columns of each address that has several, the most distinctive first.

    A table has as many addresses as it has town or postcode columns. Each other column joins the
    one whose name shares a word with its own, such as `billing`, or else the nearest.
    """
    columns = [name for name, role in roles.items() if role in ROLES]
    towns, postcodes = ([n for n in columns if roles[n] == role] for role in ("town", "postcode"))
    anchors = max(towns, postcodes, key=len) or columns[:1]
    if not anchors:
        return []
    common = set.intersection(*map(_words, anchors))

    def closeness(column: str, anchor: str) -> tuple[bool, int, bool, int]:
        own, distance = _words(anchor) - common, columns.index(anchor) - columns.index(column)
        # A street comes before its town, and a postcode or a country mostly after it.
        is_ahead = (distance > 0) == (roles[column] in ("street", "house_number", "unit"))
        return column == anchor, len(own & _words(column)), not own, is_ahead - abs(distance) * 2

    groups: dict[str, list[str]] = {anchor: [] for anchor in anchors}
    for column in sorted(columns, key=lambda name: ROLES.index(roles[name])):
        groups[max(anchors, key=lambda anchor: closeness(column, anchor))].append(column)
    return [group for group in groups.values() if len(group) > 1]


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
