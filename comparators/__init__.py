"""The built-in comparators."""

from pipeline.api import Plugin, hookimpl

from .calibrated.plugin import Calibrated
from .classic import Cosine, Matrix, MongeElkan, WeightedMatrix
from .columns import WeightedColumns


@hookimpl
def dwm_plugins() -> list[type[Plugin]]:
    return [Calibrated, Matrix, WeightedMatrix, Cosine, MongeElkan, WeightedColumns]
