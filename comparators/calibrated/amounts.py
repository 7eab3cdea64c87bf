"""What is added up for each field of a pair. Weights are rarities, unless the name says more."""

from .features import EVIDENCE

(
    AGREED,
    AGREED_COUNT,
    AGREED_LASTING,  # weighted also by how often such tokens survive
    NEAR,
    NEAR_ESTABLISHED,  # both spellings are frequent, so it may be no slip
    CONFLICT,
    CONFLICT_COUNT,
    LIGHTER_UNFOUND,  # on the side with less that is unfound
    HEAVIER_UNFOUND,
    UNOPPOSED,  # the other record's cell is empty
    SURPRISE,  # unfound, weighted by how seldom such tokens are lost
    CELL_AGREES,
    CELL_CONFLICTS,
) = range(AMOUNTS := len(EVIDENCE))
