"""The Serve task."""

from typing import ClassVar

from luigi import OptionalParameter

from pipeline.errors import Mistake
from pipeline.storage.location import Location
from pipeline.tasks.base import Task
from pipeline.tasks.defaults import NAMESPACE
from pipeline.tasks.request import flag

LAST_PORT = 65_535


class Serve(Task):
    """Search and review the result of a Wash in a browser, and match records over HTTP."""

    task_namespace = NAMESPACE
    own_flags: ClassVar[set[str]] = {"out"}
    out: OptionalParameter = flag("the result folder")
    host: OptionalParameter = flag("the address or name to listen on (default: 127.0.0.1)")
    port: OptionalParameter = flag("the port to listen on (default: any free one)")

    def complete(self) -> bool:
        return False

    def run(self) -> None:
        from pipeline.serve.server import serve  # No other task should wait for these imports.

        port = str(self.port or 0)
        if not self.out:
            raise Mistake("Name the result to serve, as in --out customers-washed.")
        if not port.isdecimal() or int(port) > LAST_PORT:
            raise Mistake(f"--port should be a number up to {LAST_PORT}, not {port!r}.")
        serve(Location.of(self.out), str(self.host or "127.0.0.1"), int(port))
