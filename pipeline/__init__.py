"""The Data Washing Machine: `luigi --module pipeline Wash --data customers.csv`."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from pipeline.errors import Mistake, WashError

__all__ = ["Link", "Mistake", "Plugins", "Result", "Wash", "WashError", "wash"]

# Luigi needs the tasks registered at import. Plugins and workers must not pay for importing it.
if TYPE_CHECKING or "luigi" in sys.modules:
    from pipeline.tasks.defaults import apply_if_ours

    apply_if_ours(sys.argv)

    from pipeline.python import Result, wash
    from pipeline.tasks.listing import Plugins
    from pipeline.tasks.wash import Link, Wash


def __getattr__(name: str) -> Any:
    homes = {"Link": "tasks.wash", "Wash": "tasks.wash", "Plugins": "tasks.listing"}
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{homes.get(name, 'python')}"), name)
