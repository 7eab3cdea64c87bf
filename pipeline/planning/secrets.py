"""Keeps the secrets among an engine's settings out of plans, results and logs.

A setting may refer to an environment variable as `${NAME}`. Any literal value in a config file,
other than a number, size or Boolean, is replaced by `${file:PATH}` and read again when used.
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pipeline.databases.passwords import VARIABLE, refuse_password
from pipeline.errors import Mistake, as_mistake
from pipeline.planning.config import read_config
from pipeline.storage.location import Location

GROUPS = [("spark", "conf"), ("hadoop", "conf"), ("hadoop", "env")]
SECRET = re.compile(
    r"(?i)secret|pass|pwd|token|credential|auth\b|key\b|key_|\bsas\b|sig=|://[^/]*@"
)
PLAIN = re.compile(r"(?i)true|false|[\d.]{1,8}[a-z]{0,3}")
FILE = re.compile(r"\$\{file:(.+)\}")


def by_reference(layer: Mapping[str, Any], file: Location | None) -> dict[str, Any]:
    """Replace literal values by references. `file` is the config file that they are from."""
    safe = dict(layer)
    for setting in ("data", "write_to"):  # before any message can quote them
        refuse_password(str(safe.get(setting)))
    for engine, group in GROUPS:
        section = safe.get(engine)
        if isinstance(section, Mapping) and isinstance(values := section.get(group), Mapping):
            hidden = {str(key): _hidden(str(key), _text(values[key]), file) for key in values}
            safe[engine] = {**section, group: hidden}
    if isinstance(spark := safe.get("spark"), Mapping) and _may_hold_secret(spark.get("master")):
        safe["spark"] = {**spark, "master": _hidden("spark.master", str(spark["master"]), file)}
    return safe


def referenced_files(settings: Mapping[str, Any]) -> Iterator[Location]:
    values = [value for engine, group in GROUPS for value in settings[engine][group].values()]
    for value in [*values, settings["spark"]["master"] or ""]:
        if file := FILE.fullmatch(value):
            yield Location.of(file[1])


def resolved(engine: str, group: str | None, values: Mapping[str, str]) -> dict[str, str]:
    """Return an engine's settings with each reference replaced by its value."""

    def resolve(key: str, value: str) -> str:
        if file := FILE.fullmatch(value):
            unset = f"{file[1]} no longer sets the {engine} setting {key}."
            with as_mistake(unset, KeyError, TypeError):
                section = read_config(Location.of(file[1]))[engine]
                value = _text((section[group] if group else section)[key])
        if not VARIABLE.fullmatch(value):
            return value
        if (name := value[2:-1]) not in os.environ:
            raise Mistake(f"The {engine} setting {key} needs the variable {name}. Set it.")
        return os.environ[name]

    return {key: resolve(key, value) for key, value in values.items()}


def scrubbed(text: str, given: Mapping[str, str], used: Mapping[str, str]) -> str:
    """Mask the values of references in a message. `used` is `given` after it was resolved."""
    hidden = [used[key] for key in given if used[key] and used[key] != given[key]]
    for value in sorted(hidden, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "***", text)
    return text


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _may_hold_secret(master: object) -> bool:
    """Whether a Spark Connect address spells out a parameter, which may be any header."""
    parameters = re.split(r"[;?]", str(master))[1:]
    known = rf"(use_ssl|user_id|user_agent|session_id|grpc_\w+)=.*|[\w-]+={VARIABLE.pattern}"
    return not all(re.fullmatch(known, parameter) for parameter in parameters)


def _hidden(key: str, value: str, file: Location | None) -> str:
    secret = SECRET.search(f"{key} {value}")
    is_reference = VARIABLE.fullmatch(value) or FILE.fullmatch(value)
    if is_reference or (PLAIN.fullmatch(value) and not secret):
        return value
    if file:
        return f"${{file:{file.address}}}"
    if secret:
        raise Mistake(f"{key} looks secret. Give it as ${{VARIABLE}}, or in a config file.")
    return value
