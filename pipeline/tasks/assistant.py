"""A second Python process that calls functions for this one, and does not outlive it."""

import atexit
import contextlib
import importlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import IO, TypeVar, cast

import cloudpickle

from pipeline.tasks.tuning import importing_for_good, tune_this_process

LEAST_BYTES_TO_START_AHEAD = 2**24  # of a result's entities.parquet
T = TypeVar("T")
_started_ahead: list["Assistant"] = []


class Assistant:
    """It is started anew, since Polars would hang in a forked copy of this process."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as m; m.assist()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        self._orders = cast(IO[bytes], self._process.stdin)
        self._answers = cast(IO[bytes], self._process.stdout)
        # One pickler sends each object only once, such as the plan that every phase has.
        self._pickler = cloudpickle.Pickler(self._orders)

    def call(self, function: Callable[[], T]) -> T:
        """After any failure, whether the function's or its own, the assistant has ended."""
        try:
            self._pickler.dump(function)
            self._orders.flush()
            return cast(T, pickle.load(self._answers))
        except BaseException:
            self.end()
            raise

    def dismiss(self) -> None:
        """Stop it, without waiting for the system to clear it away."""
        self._process.kill()

    def end(self) -> None:
        """Any thread may call this, even during a `call`."""
        self.dismiss()
        self._process.wait()
        for pipe in (self._orders, self._answers):
            with contextlib.suppress(OSError):
                pipe.close()


def start_ahead_for(command: list[str]) -> None:
    """Start an assistant if the command seems to add to a large result.

    It then imports its modules while this process does the same, long before there is a plan.
    """
    flags = dict(pairwise(command))
    with contextlib.suppress(KeyError, OSError):
        size = Path(flags["--out"], "entities.parquet").stat().st_size
        if "--add" in flags and size >= LEAST_BYTES_TO_START_AHEAD and (os.cpu_count() or 1) > 1:
            _started_ahead.append(Assistant())
            atexit.register(end_any_started_ahead)


def take_assistant() -> Assistant:
    return _started_ahead.pop() if _started_ahead else Assistant()


def end_any_started_ahead() -> None:
    while _started_ahead:
        _started_ahead.pop().end()


def assist() -> None:
    """Call the functions that come by the standard input. Its end means that the sender is gone."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A plugin may print.
    tune_this_process()
    with importing_for_good():
        importlib.import_module("pipeline.results.draft")  # and with it all the phases
        importlib.import_module("pipeline.registry").installed()

    def answer(function: Callable[[], object]) -> None:
        try:
            pickle.dump(function(), answers)
            answers.flush()
        except BaseException:
            os._exit(1)

    # This thread goes on listening, so that the process stops even in the middle of a function.
    orders, caller = pickle.Unpickler(sys.stdin.buffer), ThreadPoolExecutor(1)
    try:
        while True:
            caller.submit(answer, orders.load())
    finally:
        os._exit(0)
