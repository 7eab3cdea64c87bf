"""Compiled loops that add up what the aligner finds."""

import math
from typing import NamedTuple

import numpy as np

from pipeline.api import Array, Ragged, compiled_bare, inlined

from . import amounts
from .agreement import Tally, agreement_levels
from .alignment import Pair, align, load_record, prefetch
from .facts import Schema
from .profile import PRIOR_PAIRS, Habits
from .searching import index_of

FETCHED = 32


class Found(NamedTuple):
    similarity: Array  # the geometric mean of the two shares of weight that are found
    logit: Array  # by the profile's linear model
    evidence: Array  # the `AMOUNTS` of each field, if there is a row for each pair
    tally: Array  # for each token, the belief in its pairs that had it, and that could have
    levels: Array  # of agreement in each fact, if there is a row for each pair
    information: Array  # in what agrees of each fact


class Sums(NamedTuple):
    """Room for one pair."""

    cells: Array  # by side and column: weight, weight found
    unfound: Array  # by side and field: weight, count


@compiled_bare
def measure(
    left: Array,
    right: Array,
    beliefs: Array,
    tokens: Ragged,
    letters: Ragged,
    habits: Habits,
    pair: Pair,
    sums: Sums,
    schema: Schema,
    tally: Tally,
    found: Found,
) -> None:
    in_full = len(found.evidence) == len(left)
    for number in range(len(left)):
        if number % FETCHED == 0:
            prefetch(right[number : number + FETCHED], tokens, letters, pair)
        middle = load_record(left[number], 0, tokens, letters, pair)
        end = load_record(right[number], middle, tokens, letters, pair)
        align(middle, end, letters.values, pair)
        found.similarity[number] = _weigh(middle, end, pair, sums.cells)
        out = found.evidence[number if in_full else 0]
        if in_full:
            _add_details(middle, end, pair, habits, sums.cells, out)
        found.logit[number] = _add_up(middle, end, pair, habits, sums, out)
        if len(found.levels):
            levels, information = found.levels[number], found.information[number]
            agreement_levels(middle, end, letters.values, pair, schema, tally, levels, information)

        for at in range(end if len(beliefs) else 0):
            credit, side = pair.credit[at], int(at >= middle)
            if credit > 0 or sums.cells[1 - side, pair.tokens[at]["column"], 0] > 0:
                token = tokens.starts[right[number] if side else left[number]] + at - side * middle
                found.tally[0, token] += beliefs[number] * credit
                found.tally[1, token] += beliefs[number]


@inlined
def _weigh(middle: int, end: int, pair: Pair, cells: Array) -> float:
    """Fill in the cells' weights, and return the similarity."""
    for at in range(end):
        for side in range(2):
            cells[side, pair.tokens[at]["column"], 0] = cells[
                side, pair.tokens[at]["column"], 1
            ] = 0
    product = 1.0
    for side in range(2):
        earned, total = 0.0, 1e-9
        for at in range(middle if side else 0, end if side else middle):
            token, weight = pair.tokens[at], pair.weight[at]
            cells[side, token["column"], 0] += weight
            cells[side, token["column"], 1] += weight * pair.credit[at]
            earned += weight * token["emphasis"] * pair.credit[at]
            total += weight * token["emphasis"]
        product *= earned / total
    return math.sqrt(product)


@inlined
def _add_up(middle: int, end: int, pair: Pair, habits: Habits, sums: Sums, out: Array) -> float:
    """Fill in the amounts that the linear model reads, and return its logit."""
    unfound, balance, logit = sums.unfound, 0.0, np.float64(habits.intercept)
    for at in range(end):
        token, weight, side = pair.tokens[at], pair.weight[at], int(at >= middle)
        field = habits.fields[token["column"], token["slot"]]
        if pair.credit[at] > 0:
            logit += habits.coefficients[field, 0] * weight * pair.credit[at] / 2
        elif sums.cells[1 - side, token["column"], 0] > 0:
            unfound[side, field, 0] += weight
            unfound[side, field, 1] += np.float32(1) / np.float32(token["copies"])
            balance += weight if side else -weight

    lighter = 0 if balance >= 0 else 1
    for field in range(len(out)):
        less, more = unfound[lighter, field, 0], unfound[1 - lighter, field, 0]
        out[field, amounts.CONFLICT] = conflict = min(less, more)
        out[field, amounts.CONFLICT_COUNT] = min(unfound[0, field, 1], unfound[1, field, 1])
        out[field, amounts.LIGHTER_UNFOUND], out[field, amounts.HEAVIER_UNFOUND] = less, more
        logit += (
            habits.coefficients[field, 1] * conflict
            + habits.coefficients[field, 2] * less
            + habits.coefficients[field, 3] * more
        )
        for side in range(2):
            unfound[side, field, 0] = unfound[side, field, 1] = 0
    return float(logit)


@inlined
def _add_details(
    middle: int, end: int, pair: Pair, habits: Habits, cells: Array, out: Array
) -> None:
    for at in range(end):
        token, weight, credit = pair.tokens[at], pair.weight[at], pair.credit[at]
        column, side, share = token["column"], int(at >= middle), 1 / token["copies"]
        field, opposed = habits.fields[column, token["slot"]], cells[1 - side, column, 0] > 0
        survival = _survival(token["hash"], field, habits)
        if credit > 0:
            out[field, amounts.AGREED] += weight * credit / 2
            out[field, amounts.AGREED_COUNT] += credit * share / 2
            out[field, amounts.AGREED_LASTING] += weight * credit * survival * survival / 2
            if credit < 1:
                established = min(token["frequency"], pair.tokens[pair.mate[at]]["frequency"]) > 2
                out[field, amounts.NEAR_ESTABLISHED if established else amounts.NEAR] += weight / 2
        elif opposed:
            out[field, amounts.SURPRISE] += survival * survival * survival * share
        else:
            out[field, amounts.UNOPPOSED] += weight
        if token["place"] == 0 and opposed:
            mine = cells[side, column, 1] / cells[side, column, 0]
            theirs = cells[1 - side, column, 1] / cells[1 - side, column, 0]
            agrees, conflicts = min(mine, theirs), 1 - max(mine, theirs)
            out[field, amounts.CELL_AGREES] += agrees * agrees / 2
            out[field, amounts.CELL_CONFLICTS] += conflicts * conflicts / 2


@inlined
def _survival(token: int, field: int, habits: Habits) -> float:
    """How often such a token is found again in a duplicate."""
    at, prior = index_of(habits.tokens, token), habits.field_survival[field]
    if at < 0:
        return float(prior)
    return float(
        (habits.tallies[at, 0] + PRIOR_PAIRS * prior) / (habits.tallies[at, 1] + PRIOR_PAIRS)
    )
