"""A Bayesian logistic regression of what the comparator gets wrong.

The comparator's logit is the model's offset, and every weight has a prior around 0. So with no
answers nothing changes, and a score moves only by the part of its correction that is beyond doubt.
Pairs with no answer weakly hold on to their scores, so that of two explanations of the answers, the
one that changes fewer other pairs wins.
"""

import numpy as np
import polars as pl
from pydantic import Field, JsonValue

from pipeline.api import Array, Learner, Rows, Settings, Table, Work

from .features import pair_features, signatures

SOFTENING = 1.5  # A logit grows only logarithmically past this, so answers can overturn a sure one.
ITERATIONS = 25
# All the unanswered links together count as so many answers, and all the other pairs as so many.
HOLD_OF_LINKS, HOLD_OF_OTHERS = 1.5, 20
LEAST_CURVATURE = 0.05  # which keeps Newton's steps short where the model is sure
# On this grid every product and sum is exact, so no processor or batch can change a score.
GRID = 2**-14


class ResidualSettings(Settings):
    caution: float = Field(default=1.5, ge=0)
    """A correction is shortened by this many of its standard deviations."""

    wrong_answers: float = Field(default=0.05, gt=0, lt=0.5)
    """The share of answers that are expected to be mistakes."""


class Residual(Learner):
    """Corrects scores by how each column agrees, as far as the answers clearly support."""

    name = "residual"
    settings: ResidualSettings

    def prepare(self, work: Work) -> Rows:
        return signatures(work)

    def describe(self, left: Table, right: Table) -> Table:
        return pair_features(left, right)

    def fit(self, work: Work) -> JsonValue:
        (examples,) = work.examples.tables()
        offsets, inputs = _design(examples.drop("left", "right", "same"))
        weights, covariance = _posterior(
            inputs, offsets, examples["same"], self.settings.wrong_answers
        )
        return {"weights": _on_grid(weights), "spread": _on_grid(np.linalg.cholesky(covariance))}

    def adjust(self, pairs: Table) -> Table:
        offsets, inputs = _design(pairs)
        correction = inputs @ np.array(self.model["weights"])
        spread = np.array(self.model["spread"]).T @ inputs.T
        deviation = np.sqrt(np.einsum("ij,ij->j", spread, spread))
        supported = np.maximum(abs(correction) - self.settings.caution * deviation, 0)
        scores, rows = pairs["score"].to_numpy(writable=True), np.flatnonzero(supported)
        scores[rows] = _score(offsets[rows] + np.copysign(supported[rows], correction[rows]))
        return Table({"score": scores, "likeliest": _score(offsets + correction)})


def _design(pairs: Table) -> tuple[Array, Array]:
    """Return the softened logits, and the features with that logit as one more."""
    scores = pairs["score"].to_numpy().clip(0, 1)
    offsets = SOFTENING * np.arcsinh(np.log((scores + 1e-6) / (1 + 1e-6 - scores)) / SOFTENING)
    features = [one.to_numpy() for one in pairs.drop("score")]
    return offsets, np.array([*features, np.round(offsets * 16) / 64], float).T


def _score(softened: Array) -> Array:
    return _sigmoid(SOFTENING * np.sinh(softened.clip(-10, 10) / SOFTENING)).round(6)


def _sigmoid(logits: Array) -> Array:
    shares: Array = 1 / (1 + np.exp(-logits.clip(-30, 30)))
    return shares


def _posterior(inputs: Array, offsets: Array, same: pl.Series, wrong: float) -> tuple[Array, Array]:
    """Return the weights' mean and covariance, by Laplace's approximation.

    Each weight has a Cauchy prior, which lets one column matter greatly while the rest stay near 0.
    Expectation maximisation allows for answers that are wrong.
    """
    is_answered, counts = same.is_not_null().to_numpy(), np.ones(len(same))
    for is_kind, hold in ((offsets >= 0, HOLD_OF_LINKS), (offsets < 0, HOLD_OF_OTHERS)):
        counts[is_kind & ~is_answered] = hold / max((is_kind & ~is_answered).sum(), 1)
    trust = np.where(same.fill_null(False).to_numpy(), 1 - wrong, wrong)

    weights, precisions = np.zeros(inputs.shape[1]), np.ones(inputs.shape[1])
    for _ in range(ITERATIONS):
        expected = _sigmoid(offsets + inputs @ weights)
        by_answer = trust * expected / (trust * expected + (1 - trust) * (1 - expected))
        errors = counts * (np.where(is_answered, by_answer, _sigmoid(offsets)) - expected)
        curvature = counts * np.maximum(expected * (1 - expected), LEAST_CURVATURE)
        # Only answers make a weight more certain.
        of_all, of_answers = (
            inputs.T @ (inputs * (curvature * rows)[:, None]) + np.diag(precisions)
            for rows in (1, is_answered)
        )
        weights += np.linalg.solve(of_all, inputs.T @ errors - precisions * weights)
        covariance = np.linalg.inv(of_answers)
        precisions = 2 / (1 + weights**2 + np.diag(covariance))
    return weights, covariance


def _on_grid(values: Array) -> JsonValue:
    rounded: JsonValue = (np.round(values / GRID) * GRID).tolist()
    return rounded
