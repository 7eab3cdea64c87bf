"""The engines. Each runs the same data flow, and nothing else knows which one is in use."""

from pipeline.engines.local import LocalEngine
from pipeline.flow.work import Engine
from pipeline.plan import Plan


def engine_for(plan: Plan) -> Engine:
    return LocalEngine(plan.settings.memory)
