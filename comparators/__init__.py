"""The built-in comparators."""

from pipeline.api import Plugin, hookimpl

from .classic import Cosine, Matrix, MongeElkan, WeightedMatrix


@hookimpl
def dwm_plugins() -> list[type[Plugin]]:
    return [Matrix, WeightedMatrix, Cosine, MongeElkan]
