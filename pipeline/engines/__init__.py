"""The engines. Each runs the same data flow, and nothing else knows which one is in use."""

import importlib.util

from pipeline.engines.exchange import Serializer
from pipeline.engines.local import LocalEngine
from pipeline.errors import Mistake
from pipeline.flow.flow import Engine
from pipeline.planning.plan import Plan

LIBRARIES = {"spark": "pyspark", "hadoop": "mrjob"}


def engine_for(plan: Plan) -> Engine:
    settings = plan.settings
    if settings.backend == "local":
        return LocalEngine(settings.memory)
    if importlib.util.find_spec(LIBRARIES[settings.backend]) is None:
        raise Mistake(
            f"--backend {settings.backend} needs {LIBRARIES[settings.backend]}. "
            f'In the project: pip install ".[{settings.backend}]"'
        )
    if settings.backend == "spark":
        from pipeline.engines.spark import SparkEngine

        return SparkEngine(settings.spark, Serializer([*plan.choices, *plan.role_packages]))
    from pipeline.engines.hadoop import HadoopEngine

    return HadoopEngine(settings.hadoop, Serializer([*plan.choices, *plan.role_packages]))
