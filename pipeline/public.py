"""What users import from `pipeline`, which loads it only when it is asked for."""

from pipeline.python import Result, wash
from pipeline.tasks.explain import Explain
from pipeline.tasks.listing import Plugins
from pipeline.tasks.wash import Link, Wash

__all__ = ["Explain", "Link", "Plugins", "Result", "Wash", "wash"]
