"""What a few values can prove, by their roles.

The network takes a missing column for no evidence, and a table's frequencies cannot tell a rare
surname from a phone number.
"""

import numpy as np

from pipeline.api import Array

from .comparisons import BLANK, OMITTED, Comparison, Comparisons

ENOUGH_POINTS = 2  # such as two names, a name and a date of birth, or one phone
FEW_VALUES = ("sex", "generation", "middle_name")  # They part people, but pick nobody out.
NAMING = ("name", "organisation_name", "product_name", "event_name", "description", "other")
SELDOM_SHARED = 0.3
LOCATING = ("coordinate", "house_number")  # With one more value, they do for a name.
POINTS_WITHOUT_A_NAME = 4  # Many things have one brand and one colour, or one town and country.


def points_of(comparisons: Comparisons) -> Array:
    """Return what agreement in each comparison is worth. People share an address."""
    points = np.zeros(len(comparisons.listed), int)
    for number, one in enumerate(comparisons.listed):
        if one.group == "address" and comparisons.entity == "person":
            continue
        if one.is_distinctive or one.may_identify:
            points[number] = 1 if one.is_category else ENOUGH_POINTS
        elif one.identifies and one.identifies.shared < 1 and one.role not in FEW_VALUES:
            points[number] = 1
    return points


def points_in_common(comparisons: Comparisons, levels: Array, information: Array) -> Array:
    """Return what the values that both records of each pair have could be worth at most."""
    total = np.zeros(len(levels), np.float32)
    for at, worth in enumerate(_most_points(comparisons)):
        total += worth * _share_in_common(levels[:, at], information[:, at])
    return total


def have_a_name(comparisons: Comparisons, levels: Array, information: Array) -> Array:
    """Return which pairs both have a value that could name a thing, in whichever column."""
    naming = [_may_name_a_thing(one) or one.role in LOCATING for one in comparisons.listed]
    return np.asarray(_share_in_common(levels[:, naming], information[:, naming]).any(axis=1))


def _share_in_common(levels: Array, information: Array) -> Array:
    """A value in the wrong column agrees in two comparisons, so each gets half."""
    is_in_both = (levels != BLANK) & (levels != OMITTED)
    share: Array = np.maximum(is_in_both, np.float32(0.5) * (information > 0))
    return share


def _most_points(comparisons: Comparisons) -> list[int]:
    """A street or an unknown column may bear a person's name out, as any value may another's."""
    if comparisons.entity == "person":
        known = zip(comparisons.listed, points_of(comparisons).tolist(), strict=True)
        return [points or one.is_distinctive or one.role == "other" for one, points in known]
    return [ENOUGH_POINTS if _may_name_a_thing(one) else 1 for one in comparisons.listed]


def _may_name_a_thing(one: Comparison) -> bool:
    is_seldom_shared = one.identifies is not None and one.identifies.shared <= SELDOM_SHARED
    may_name = one.role in NAMING or one.is_distinctive or one.may_identify or is_seldom_shared
    return may_name and not one.is_category
