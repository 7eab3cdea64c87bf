"""What users import from `pipeline`, which loads it only when it is asked for."""

from pipeline.python import Result, link, query, wash
from pipeline.tasks.encode import Encode
from pipeline.tasks.explain import Explain
from pipeline.tasks.join import Join
from pipeline.tasks.listing import Plugins
from pipeline.tasks.profile import Profile
from pipeline.tasks.query import Query
from pipeline.tasks.wash import Link, Wash

__all__ = [
    "Encode",
    "Explain",
    "Join",
    "Link",
    "Plugins",
    "Profile",
    "Query",
    "Result",
    "Wash",
    "link",
    "query",
    "wash",
]
