"""Parses settings written in YAML."""

from typing import Any

import yaml

from pipeline.errors import Mistake
from pipeline.reading.text import open_text
from pipeline.storage.location import Location

LONGEST, MOST_ALIASES = 2**18, 10


class _Loader(yaml.SafeLoader):
    aliases = 0

    def fetch_alias(self) -> None:
        # Nested aliases can expand a small file exponentially.
        self.aliases += 1
        if self.aliases > MOST_ALIASES:
            raise yaml.YAMLError(f"it has over {MOST_ALIASES} aliases")
        super().fetch_alias()

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # PyYAML lets the last of two equal keys win, which would drop settings in silence.
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{name!r} is set twice", key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)


def read_config(location: Location) -> dict[str, Any]:
    with open_text(location) as stream:
        if len(text := stream.read(LONGEST + 1)) > LONGEST:
            raise Mistake(f"{location} is too long to be a file of settings. Check --config.")
    return parse_config(text, str(location))


def parse_config(text: str, origin: str) -> dict[str, Any]:
    try:
        settings = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        where = f", line {error.problem_mark.line + 1}," if error.problem_mark else ""
        raise Mistake(f"{origin}{where} is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise Mistake(f"{origin} is not valid YAML: {str(error).splitlines()[0]}.") from None
    if not isinstance(settings, dict | None):
        raise Mistake(f"{origin} should hold settings such as `threshold: 0.8`.")
    return settings or {}
