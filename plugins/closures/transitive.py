"""The closure that takes connected components as they are."""

from pipeline.api import Closure


class Transitive(Closure):
    """Records are together if any chain of links joins them."""

    name = "transitive"
