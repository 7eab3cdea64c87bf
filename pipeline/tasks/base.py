"""What all of our tasks share: how they fail."""

import functools
import logging
import sys
from typing import Any, ClassVar

import luigi
from luigi.rpc import RPCError

from pipeline import terminal
from pipeline.errors import WashError
from pipeline.tasks.defaults import quiet_interrupt

ALREADY_SHOWN = "dwm_already_shown"  # marks a failure that another process has told the user about


class Task(luigi.Task):
    """Tells the user about a failure in our words, and hands it to `pipeline.wash`."""

    task_namespace = "dwm"  # so that a user's own `Read` or `Count` stays unambiguous
    last_failure: ClassVar[BaseException | None] = None

    @classmethod
    @functools.cache
    def get_params(cls) -> list[tuple[str, Any]]:
        """Cached, since Luigi would search the class again for each of a run's many tasks."""
        return list(super().get_params())

    def on_failure(self, exception: BaseException) -> str:
        Task.last_failure = exception
        if not getattr(exception, ALREADY_SHOWN, False):
            terminal.failure(exception)
        return str(exception if _is_explained(exception) else super().on_failure(exception))


@Task.event_handler(luigi.Event.PROCESS_FAILURE)
def _say_that_a_worker_died(task: Task, reason: str) -> None:
    terminal.failure(WashError(f"A worker process died, perhaps for lack of memory. {reason}."))


def _is_explained(exception: BaseException | None) -> bool:
    return isinstance(exception, WashError)


def _without_our_tracebacks(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, RPCError) and sys.excepthook is quiet_interrupt:
        if record.levelno >= logging.ERROR:
            terminal.failure(WashError("luigid does not answer. Start it, or name no scheduler."))
        return False
    return not _is_explained(error)


logging.getLogger("luigi-interface").addFilter(_without_our_tracebacks)
