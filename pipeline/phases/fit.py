"""Fit and Tune: what plugins learn from the data before they are used."""

import functools
import pickle
from dataclasses import dataclass
from typing import Any

from pipeline.api import Tuner, Work
from pipeline.fingerprints import fingerprint
from pipeline.planning.plan import Choice
from pipeline.protocols.outcomes import Outcome


@dataclass(frozen=True)
class Fitted(Outcome):
    model: Any

    @functools.cached_property
    def name(self) -> str:
        return fingerprint(self.model)


@dataclass(frozen=True)
class Tuned(Outcome):
    settings: dict[str, Any]


def fit(work: Work, choice: Choice) -> Fitted:
    return Fitted(choice.build().fit(work))


def build(choice: Choice, fitted: Fitted | None = None) -> Any:
    """Return the plugin, ready for use, with a copy of the model that it is free to alter."""
    return choice.build(pickle.loads(pickle.dumps(fitted.model)) if fitted else None)


def tune(work: Work, tuner: Tuner) -> Tuned:
    return Tuned(tuner.tune(work))
