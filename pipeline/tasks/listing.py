"""The Plugins task."""

from pipeline import terminal
from pipeline.registry import installed
from pipeline.tasks.defaults import NAMESPACE
from pipeline.tasks.request import Request


class Plugins(Request):
    """List the installed plugins, with their settings and packages."""

    task_namespace = NAMESPACE
    listed = False

    def complete(self) -> bool:
        return self.listed

    def run(self) -> None:
        terminal.plugins(installed())
        self.listed = True
