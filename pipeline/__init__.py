"""The Data Washing Machine: `luigi --module pipeline Wash --data customers.csv`."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from pipeline.errors import Mistake, WashError

if TYPE_CHECKING:
    from pipeline.matcher import Matcher
    from pipeline.python.explanation import Explanation
    from pipeline.python.functions import explain, join, link, match, profile, query, wash
    from pipeline.python.result import Result
    from pipeline.tasks.encode import Encode
    from pipeline.tasks.explain import Explain
    from pipeline.tasks.join import Join
    from pipeline.tasks.listing import Plugins
    from pipeline.tasks.match import Match
    from pipeline.tasks.profile import Profile
    from pipeline.tasks.query import Query
    from pipeline.tasks.serve import Serve
    from pipeline.tasks.wash import Link, Wash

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

# Each name's module is imported on first use, so that plugins and workers do not pay for Luigi.
_TASKS = {
    "Encode": "tasks.encode",
    "Explain": "tasks.explain",
    "Join": "tasks.join",
    "Link": "tasks.wash",
    "Match": "tasks.match",
    "Plugins": "tasks.listing",
    "Profile": "tasks.profile",
    "Query": "tasks.query",
    "Serve": "tasks.serve",
    "Wash": "tasks.wash",
}
_FUNCTIONS = ["explain", "join", "link", "match", "profile", "query", "wash"]
_MODULES = {
    **_TASKS,
    **dict.fromkeys(_FUNCTIONS, "python.functions"),
    "Explanation": "python.explanation",
    "Matcher": "matcher",
    "Result": "python.result",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def _register_tasks(argv: list[str]) -> None:
    """Luigi knows only imported tasks, and parses the flags of all of them several times."""
    from pipeline.tasks.assistant import start_ahead_for
    from pipeline.tasks.defaults import apply_our_defaults, is_ours
    from pipeline.tasks.tuning import importing_for_good

    if not is_ours(argv):
        for name in _TASKS:
            __getattr__(name)
        return
    apply_our_defaults(argv)
    start_ahead_for(argv)
    named = [word for word in argv if word in _TASKS]
    with importing_for_good():
        tasks = [__getattr__(name) for name in named or _TASKS]
    if named and "--help" in argv and "--help-all" not in argv:
        from pipeline.tasks.usage import print_help

        print_help(tasks[0])
        sys.exit()


if "luigi" in sys.modules:
    _register_tasks(sys.argv)
