"""The index of each pair feature. A pair has one row of these features for each field.

Each is a sum over the field's tokens. A token adds its rarity, unless a comment says otherwise.
"""

from .feature_names import PAIR_FEATURES

PAIR_FEATURE_COUNT = len(PAIR_FEATURES)

(
    AGREED,  # matched tokens
    AGREED_COUNT,  # the same, with each token adding 1
    AGREED_STABLE,  # the same, weighted also by the token's m probability
    NEAR,  # inexact matches that may be typos
    NEAR_ESTABLISHED,  # inexact matches in which both spellings are frequent
    CONFLICT,  # unmatched tokens that face unmatched tokens in the other record
    CONFLICT_COUNT,  # the same, with each token adding 1
    LIGHTER_UNMATCHED,  # unmatched tokens of the record that has less unmatched weight
    HEAVIER_UNMATCHED,  # unmatched tokens of the other record
    UNOPPOSED,  # unmatched tokens whose column is empty in the other record
    SURPRISE,  # unmatched tokens, each adding the cube of its m probability
    CELL_AGREES,  # each cell adds the square of the share of it that matched
    CELL_CONFLICTS,  # each cell adds the square of the share of it that did not
) = range(PAIR_FEATURE_COUNT)
