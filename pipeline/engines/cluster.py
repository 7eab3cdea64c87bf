"""What the drivers of Spark and Hadoop share. Every job is slow to start, so they run few."""

import contextlib
import json
import secrets
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from pipeline.engines.exchange import Job, packed
from pipeline.errors import Mistake, WashError
from pipeline.flow.flow import Progress
from pipeline.flow.sink import Sink
from pipeline.flow.stages import Output, stages_of
from pipeline.planning.plan import Choice
from pipeline.storage.location import Location

T = TypeVar("T")


class ClusterEngine(ABC):
    """Functions that are called `together` get a thread each.

    When all of the threads wait for a job or have ended, those jobs are submitted as one.
    """

    is_local = False
    largest_part = 0

    def __init__(self, plugins: Sequence[Choice]) -> None:
        self.plugins = plugins  # which every worker must have
        self._lock = threading.Lock()
        self._busy_threads = 1
        self._waiting: list[tuple[Sequence[Output], Future[None]]] = []

    @abstractmethod
    def submit(self, job: Job) -> None:
        """Run each level of the job in turn, with a shuffle between two."""

    def run(self, outputs: Sequence[Output], progress: Progress) -> None:
        finished = Future[None]()
        with self._lock:
            self._waiting.append((outputs, finished))
        self._pause()
        finished.result()
        progress(1)

    def together(self, functions: Sequence[Callable[[], T]]) -> list[T]:
        if (unfinished := len(functions)) < 2:
            return [function() for function in functions]

        def call(function: Callable[[], T]) -> T:
            nonlocal unfinished
            try:
                return function()
            finally:
                with self._lock:
                    unfinished -= 1
                    is_last = not unfinished
                if not is_last:  # The last one leaves its place to the caller.
                    self._pause()

        with self._lock:
            self._busy_threads += unfinished - 1
        with ThreadPoolExecutor(unfinished) as pool:
            calls = [pool.submit(call, function) for function in functions]
        return [one.result() for one in calls]

    def _pause(self) -> None:
        """Count this thread as idle. If it was the last busy one, run all the jobs that wait."""
        with self._lock:
            self._busy_threads -= 1
            if self._busy_threads:
                return
            waiting, self._waiting = self._waiting, []
            self._busy_threads = len(waiting)
        outputs = [output for some, _ in waiting for output in some]
        sink = outputs[0][1]
        assert isinstance(sink, Sink)
        try:
            with _job_folder(sink.folder.parent) as folder:
                self.submit(packed(stages_of(outputs), folder, self.plugins))
        except BaseException as error:
            for _, finished in waiting:
                finished.set_exception(error)
        else:
            for _, finished in waiting:
                finished.set_result(None)


@contextlib.contextmanager
def _job_folder(parent: Location) -> Iterator[Location]:
    """Give the workers a folder to share. If the job fails, raise the error that they left."""
    folder = parent / f"job{secrets.token_hex(6)}"
    folder.create()
    try:
        yield folder
    except WashError:
        for report in (folder / "*.json").matches():
            failure = json.loads(report.read())
            raise (Mistake if failure["mistake"] else WashError)(failure["message"]) from None
        raise
    finally:
        folder.remove()
