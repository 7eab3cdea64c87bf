"""The built-in correctors, blockers, closures and judges, and the methods that combine them."""

from typing import Any

from pipeline.api import Plugin, hookimpl

from .blockers.frequency import FrequencyBlocker
from .closures.transitive import Transitive
from .correctors.block import BlockCorrection
from .correctors.spelling import GlobalCorrection
from .judges.entropy import EntropyJudge

CLASSIC = {
    "tokenizer": "splitter",
    "correctors": [],
    "blocker": "frequency",
    "comparator": "matrix",
    "closure": "transitive",
    "judge": "entropy",
    "threshold": 0.77,
}


@hookimpl
def dwm_plugins() -> list[type[Plugin]]:
    return [GlobalCorrection, BlockCorrection, FrequencyBlocker, Transitive, EntropyJudge]


@hookimpl
def dwm_methods() -> dict[str, dict[str, Any]]:
    return {"auto": CLASSIC, "classic": CLASSIC}
