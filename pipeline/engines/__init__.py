"""The engines that run the data flow. No other code knows which one is in use."""

import importlib.util

from pipeline.engines.local import LocalEngine
from pipeline.errors import Mistake
from pipeline.flow.flow import Engine
from pipeline.planning.plan import Plan, choose
from pipeline.registry import installed

LIBRARIES = {"spark": "pyspark", "hadoop": "mrjob"}


def engine_for(plan: Plan) -> Engine:
    settings, backend = plan.settings, plan.settings.backend
    if backend == "local":
        return LocalEngine(settings.memory)
    if importlib.util.find_spec(LIBRARIES[backend]) is None:
        cure = f'In the project: pip install ".[{backend}]"'
        raise Mistake(f"--backend {backend} needs {LIBRARIES[backend]}. {cure}")
    # A worker that lacked a reader would take that reader's files for CSV.
    readers = [choose("reader", reader.name, {}) for reader in installed().of_kind("reader")]
    plugins = [*plan.choices, *plan.role_packages, *readers, plan.writer]
    if backend == "spark":
        from pipeline.engines.spark import SparkEngine

        return SparkEngine(settings.spark, plugins)
    from pipeline.engines.hadoop import HadoopEngine

    return HadoopEngine(settings.hadoop, plugins)
