"""What a few values can prove, by their roles.

The network takes a missing column for no evidence, and a table's frequencies cannot tell a rare
surname from a phone number.
"""

import numpy as np

from pipeline.api import Array

from .comparisons import BLANK, OMITTED, Comparisons

POINTS_FOR_A_PERSON = 2  # such as two names, a name and a date of birth, or one phone
FEW_VALUES = ("sex", "generation", "middle_name")  # They part people, but pick nobody out.


def points_of(comparisons: Comparisons) -> Array:
    """Return what agreement in each comparison is worth. People share an address."""
    points = np.zeros(len(comparisons.listed), int)
    for number, one in enumerate(comparisons.listed):
        if one.group == "address" and comparisons.entity == "person":
            continue
        if one.is_distinctive or one.may_identify:
            points[number] = POINTS_FOR_A_PERSON
        elif one.identifies and one.identifies.shared < 1 and one.role not in FEW_VALUES:
            points[number] = 1
    return points


def points_in_common(comparisons: Comparisons, levels: Array, information: Array) -> Array:
    """Return what the values that both records of each pair have could be worth at most.

    A street or a column of unknown role counts here, since it may bear a name out.
    """
    points, total = points_of(comparisons), np.zeros(len(levels), np.float32)
    for at, one in enumerate(comparisons.listed):
        if worth := points[at] or one.is_distinctive or one.role == "other":
            is_in_both = (levels[:, at] != BLANK) & (levels[:, at] != OMITTED)
            # A value in the wrong column agrees in two comparisons, so each gets half.
            total += worth * np.maximum(is_in_both, np.float32(0.5) * (information[:, at] > 0))
    return total
