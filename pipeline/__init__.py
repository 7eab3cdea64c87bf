"""The Data Washing Machine: `luigi --module pipeline Wash --data customers.csv`."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from pipeline.errors import Mistake, WashError

__all__ = [
    "Encode",
    "Explain",
    "Explanation",
    "Join",
    "Link",
    "Match",
    "Matcher",
    "Mistake",
    "Plugins",
    "Profile",
    "Query",
    "Result",
    "Serve",
    "Wash",
    "WashError",
    "explain",
    "join",
    "link",
    "match",
    "profile",
    "query",
    "wash",
]

# Luigi needs the tasks registered at import. Plugins and workers must not pay for importing it.
if TYPE_CHECKING or "luigi" in sys.modules:
    from pipeline.tasks.defaults import apply_if_ours

    apply_if_ours(sys.argv)

    from pipeline.public import (
        Encode,
        Explain,
        Explanation,
        Join,
        Link,
        Match,
        Matcher,
        Plugins,
        Profile,
        Query,
        Result,
        Serve,
        Wash,
        explain,
        join,
        link,
        match,
        profile,
        query,
        wash,
    )
    from pipeline.tasks.usage import show_help_if_asked

    show_help_if_asked(
        sys.argv, [Wash, Link, Match, Explain, Query, Profile, Join, Encode, Serve, Plugins]
    )


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.public"), name)
