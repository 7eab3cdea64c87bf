"""Keeps the password of a database out of settings, results and logs."""

import os
import re
from urllib.parse import quote, unquote

from pipeline.errors import Mistake

VARIABLE = re.compile(r"\$\{(\w+)\}")
END = r"""(?:[,\s"'}\]]|$)"""  # of an address in a list, or in YAML
REFERENCE = r"\$\{\w+\}"
PORT_AND_PATH = rf"(?:\d+|{REFERENCE})(?:/[^@?,\s]*)?(?:\?|{END})"
# A password may hold any character, so it goes on to the last `@`.
AFTER_THE_USER = rf"(://[^/:\s\[]*:)(?!{PORT_AND_PATH}|{REFERENCE}@).+(?=@)"
AS_AN_OPTION = rf"""([?&\s](?:ssl)?password=)(?!["']|{REFERENCE}(?:&|{END}))[^&\s]+"""
SPELLED_OUT = [re.compile(AFTER_THE_USER), re.compile(AS_AN_OPTION, re.IGNORECASE)]
SPARK_CONNECT_PARAMETERS = re.compile(r"""(sc://[^;?\s]*[;?])[^\s"']+""")


def masked(text: str) -> str:
    """Replace each password that is spelled out in an address."""
    for pattern in [*SPELLED_OUT, SPARK_CONNECT_PARAMETERS]:
        text = pattern.sub(r"\1***", text)
    return text


def refuse_password(address: str) -> None:
    if any(pattern.search(address) for pattern in SPELLED_OUT):
        raise Mistake(
            "An address cannot hold credentials. Put them in the environment: a database's "
            "password goes in PGPASSWORD, in ~/.pgpass, or in a variable that is written ${NAME}."
        )


def expanded(address: str) -> str:
    """Replace each `${NAME}` by its value, which is escaped unless it is the whole URL."""

    def value(reference: re.Match[str]) -> str:
        if (found := os.environ.get(reference[1])) is None:
            raise Mistake(f"{address} needs the variable {reference[1]}. Set it.")
        return found if reference[0] == address else quote(found, safe="")

    return VARIABLE.sub(value, address)


def scrubbed(message: str, url: str) -> str:
    """Mask the passwords of an expanded URL in a driver's message."""
    given = [*re.findall(r"^\w+://[^/:]*:(.+)@", url), *re.findall(r"password=([^&]+)", url)]
    # A driver cuts a badly escaped password apart, and quotes a piece as the host or the port.
    pieces = [piece for password in given for piece in re.split(r"[@/:?,]", password)]
    secrets = filter(None, {*given, *map(unquote, given), *pieces})
    for secret in sorted(secrets, key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return message
