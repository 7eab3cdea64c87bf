"""Compiled loops that align pairs and sum the result into their features."""

import math
from typing import Any, NamedTuple

import numpy as np

from pipeline.api import Array, Ragged, inlined, precompiled

from ..alignment.aligner import (
    AlignmentBuffer,
    align,
    load_record,
    prefetch_record,
    prefetch_starts,
    side_of,
)
from ..indexing import index_of, indexes, unsigned
from ..levels.assignment import LevelBuffer, assign_levels
from ..levels.comparisons import ComparisonSpec
from . import pair_feature
from .table_model import PRIOR_PAIRS, FieldStatistics

PAIRS_AHEAD = 4  # how early a record is asked for from memory


class Measurements(NamedTuple):
    """The results of `measure`. Most arrays have one row for each pair."""

    similarity: Array  # the geometric mean of the matched share of each record's weight
    logit: Array  # from the table's linear model
    pair_features: Array  # by pair, field and feature; one scratch row if they were not asked for
    token_counts: (
        Array  # for each token, its expected count of matches that kept it, and that could have
    )
    levels: Array  # by pair and comparison; empty if they were not asked for
    information: Array  # the information in what agrees, in nats, shaped like `levels`


class Dismissed(NamedTuple):
    """A pair that is under both of these limits gets no levels."""

    logit: float = -math.inf
    similarity: float = -math.inf


class SumBuffer(NamedTuple):
    """A scratch buffer for `measure`, reused for each pair."""

    cells: Array  # by side and column: total weight, matched weight
    unmatched: Array  # by side and field: weight, count


@precompiled
def measure(
    left: Array,
    right: Array,
    match_probabilities: Array,
    tokens: Ragged,
    letters: Ragged,
    statistics: FieldStatistics,
    pair: AlignmentBuffer,
    sums: SumBuffer,
    spec: ComparisonSpec,
    level_buffer: LevelBuffer,
    dismissed: Dismissed,
    results: Measurements,
) -> None:
    """Align each pair of `left` and `right` records, and write the results to `results`.

    Optional results are computed only if their arrays have rows. Tokens are counted only if
    `match_probabilities` is not empty.
    """
    with_features = len(results.pair_features) == len(left)
    for number in range(len(left)):
        prefetch_starts(right[min(number + 2 * PAIRS_AHEAD, len(right) - 1)], tokens, letters)
        prefetch_record(right[min(number + PAIRS_AHEAD, len(right) - 1)], tokens, letters)
        middle = load_record(left[number], 0, tokens, letters, pair)
        end = load_record(right[number], middle, tokens, letters, pair)
        align(middle, end, letters.values, pair)
        results.similarity[number] = _weigh(middle, end, pair, sums.cells)
        out = results.pair_features[number if with_features else 0]
        if with_features:
            _add_network_features(middle, end, pair, statistics, sums.cells, out)
        results.logit[number] = _linear_logit(middle, end, pair, statistics, sums, out)
        if len(results.levels) and not is_dismissed(results, number, dismissed):
            levels = results.levels[number]
            information = results.information[number]
            assign_levels(
                middle, end, letters.values, pair, spec, level_buffer, levels, information
            )

        if len(match_probabilities) == 0:
            continue
        for at in range(end):
            credit = pair.credit[at]
            side = int(at >= middle)
            if credit > 0 or sums.cells[1 - side, pair.tokens[at]["column"], 0] > 0:
                token = tokens.starts[right[number] if side else left[number]] + at - side * middle
                results.token_counts[0, token] += match_probabilities[number] * credit
                results.token_counts[1, token] += match_probabilities[number]


@inlined
def is_dismissed(results: Measurements, rows: Any, limits: Dismissed) -> Any:
    return (results.logit[rows] < limits.logit) & (results.similarity[rows] < limits.similarity)


@inlined
def _weigh(middle: int, end: int, pair: AlignmentBuffer, cells: Array) -> float:
    """Fill in each cell's total and matched weight, and return the pair's similarity."""
    for at in indexes(0, end):
        for side in range(2):
            column = pair.tokens[at]["column"]
            cells[side, column, 0] = cells[side, column, 1] = 0
    product = 1.0
    for side in range(2):
        earned, total = 0.0, 1e-9
        for at in indexes(middle if side else 0, end if side else middle):
            token = pair.tokens[at]
            weight = pair.weight[at]
            cells[side, token["column"], 0] += weight
            cells[side, token["column"], 1] += weight * pair.credit[at]
            earned += weight * token["emphasis"] * pair.credit[at]
            total += weight * token["emphasis"]
        product *= earned / total
    return math.sqrt(product)


@inlined
def _linear_logit(
    middle: int,
    end: int,
    pair: AlignmentBuffer,
    statistics: FieldStatistics,
    sums: SumBuffer,
    out: Array,
) -> float:
    """Write the features of unmatched tokens to `out`, and return the linear model's logit."""
    unmatched = sums.unmatched
    balance = 0.0
    logit = np.float64(statistics.intercept)
    for at in indexes(0, end):
        token = pair.tokens[at]
        weight = pair.weight[at]
        side = side_of(at, middle)
        field = unsigned(statistics.fields[token["column"], token["slot"]])
        # Adding 0 is quicker than a branch, which the CPU would often mispredict.
        logit += statistics.coefficients[field, 0] * weight * pair.credit[at] / 2
        is_opposed = sums.cells[unsigned(side == 0), token["column"], 0] > 0
        missed = np.float32(is_opposed & (pair.credit[at] == 0))
        unmatched[side, field, 0] += weight * missed
        unmatched[side, field, 1] += missed / np.float32(token["copies"])
        balance += (weight if side else -weight) * missed

    lighter = 0 if balance >= 0 else 1
    for field in indexes(0, len(out)):
        less, more = unmatched[lighter, field, 0], unmatched[1 - lighter, field, 0]
        out[field, pair_feature.CONFLICT] = conflict = min(less, more)
        out[field, pair_feature.CONFLICT_COUNT] = min(
            unmatched[0, field, 1], unmatched[1, field, 1]
        )
        out[field, pair_feature.LIGHTER_UNMATCHED] = less
        out[field, pair_feature.HEAVIER_UNMATCHED] = more
        logit += (
            statistics.coefficients[field, 1] * conflict
            + statistics.coefficients[field, 2] * less
            + statistics.coefficients[field, 3] * more
        )
        for side in range(2):
            unmatched[side, field, 0] = unmatched[side, field, 1] = 0
    return float(logit)


@inlined
def _add_network_features(
    middle: int,
    end: int,
    pair: AlignmentBuffer,
    statistics: FieldStatistics,
    cells: Array,
    out: Array,
) -> None:
    """Add to `out` the features that only the network reads."""
    for at in range(end):
        token = pair.tokens[at]
        weight = pair.weight[at]
        credit = pair.credit[at]
        column = token["column"]
        side = int(at >= middle)
        share = 1 / token["copies"]
        field = statistics.fields[column, token["slot"]]
        opposed = cells[1 - side, column, 0] > 0
        m = _m_probability(token["hash"], field, statistics)
        if credit > 0:
            out[field, pair_feature.AGREED] += weight * credit / 2
            out[field, pair_feature.AGREED_COUNT] += credit * share / 2
            out[field, pair_feature.AGREED_STABLE] += weight * credit * m * m / 2
            if credit < 1:
                established = (
                    min(token["frequency"], pair.tokens[pair.partner[at]]["frequency"]) > 2
                )
                out[field, pair_feature.NEAR_ESTABLISHED if established else pair_feature.NEAR] += (
                    weight / 2
                )
        elif opposed:
            out[field, pair_feature.SURPRISE] += m * m * m * share
        else:
            out[field, pair_feature.UNOPPOSED] += weight
        if token["position"] == 0 and opposed:
            mine = cells[side, column, 1] / cells[side, column, 0]
            theirs = cells[1 - side, column, 1] / cells[1 - side, column, 0]
            agrees = min(mine, theirs)
            conflicts = 1 - max(mine, theirs)
            out[field, pair_feature.CELL_AGREES] += agrees * agrees / 2
            out[field, pair_feature.CELL_CONFLICTS] += conflicts * conflicts / 2


@inlined
def _m_probability(token: int, field: int, statistics: FieldStatistics) -> float:
    """Return a token's m probability: how often a matching record has it too."""
    at = index_of(statistics.tokens, token)
    prior = statistics.field_m[field]
    if at < 0:
        return float(prior)
    return float(
        (statistics.token_counts[at, 0] + PRIOR_PAIRS * prior)
        / (statistics.token_counts[at, 1] + PRIOR_PAIRS)
    )
