"""What users import from `pipeline`, which loads it only when it is asked for."""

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
    "Plugins",
    "Profile",
    "Query",
    "Result",
    "Serve",
    "Wash",
    "explain",
    "join",
    "link",
    "match",
    "profile",
    "query",
    "wash",
]
