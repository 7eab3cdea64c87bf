"""Shares chores between this process and an assistant. What that fails at is done here instead."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from pipeline.tasks.assistant import Assistant
from pipeline.tasks.hashes import Hashes

T = TypeVar("T")


@dataclass(eq=False)
class Chore:
    function: Callable[[], Any]
    needs: Sequence["Chore"] = ()
    is_taken: bool = False
    is_done: bool = False
    answer: Any = None

    @property
    def is_open(self) -> bool:
        return not self.is_taken and all(need.is_done for need in self.needs)


class SharedChores:
    """A thread keeps the assistant at work, if a `test` gives the same answer there as here."""

    def __init__(
        self, assistant: Assistant, test: Callable[[], object], spare: Sequence[Chore] = ()
    ) -> None:
        """The assistant does the `spare` chores when it has no others. Nothing waits for them."""
        self._assistant, self._offered, self._spare = assistant, list[Chore](), spare
        self._sent = Hashes(set(), {})
        self._change, self._is_busy, self._is_over = threading.Condition(), False, False
        threading.Thread(target=self._hand_out, args=[test], daemon=True).start()

    def offer(self, chores: Sequence[Chore]) -> None:
        """Let either process take these chores, of which the most urgent come first."""
        with self._change:
            self._offered = list(chores)

    def finish(self, wanted: Chore, here: Callable[[], Any]) -> None:
        """See that a chore is done whose needs are met. In this process, `here` would do it.

        While the assistant is at it, this process does others.
        """
        while chore := self._take(wanted):
            try:
                self._do(chore, here if chore is wanted else chore.function)
            except Exception:
                if chore is wanted:
                    raise
                self.offer([])  # It fails again, under its own name, in its turn.
            finally:
                self._is_busy = False

    def each(self, functions: Sequence[Callable[[], T]]) -> list[T]:
        """Like `Flow.each`. The longest should come first, so that both processes end together."""
        self.offer(chores := list(map(Chore, functions)))
        for chore in chores:
            self.finish(chore, chore.function)
        return [chore.answer for chore in chores]

    def close(self) -> None:
        with self._change:
            self._is_over = True
            self._change.notify_all()

    def _take(self, wanted: Chore) -> Chore | None:
        with self._change:
            while not wanted.is_done:
                if chore := _first_open(self._offered) if wanted.is_taken else wanted:
                    chore.is_taken = self._is_busy = True
                    self._change.notify_all()
                    return chore
                self._change.wait()
        return None

    def _take_for_the_assistant(self) -> Chore | None:
        """This process has the first choice, since it has at hand what the last chore has read."""
        with self._change:
            while not self._is_over:
                if self._is_busy and (chore := _first_open([*self._offered, *self._spare])):
                    chore.is_taken = True
                    return chore
                self._change.wait()
        return None

    def _hand_out(self, test: Callable[[], object]) -> None:
        with contextlib.suppress(Exception):
            is_alike = self._assistant.call(test) == test()
            while is_alike and (chore := self._take_for_the_assistant()):
                self._do(chore, partial(self._ask, chore.function))

    def _ask(self, function: Callable[[], T]) -> T:
        """With the function and its answer, each side sends the hashes that are new."""
        sent_before, self._sent = self._sent, Hashes.here()
        ours = self._sent.without(sent_before)
        answer, theirs = self._assistant.call(partial(_knowing, ours, function))
        theirs.adopt()
        return answer

    def _do(self, chore: Chore, function: Callable[[], Any]) -> None:
        try:
            chore.answer, chore.is_done = function(), True
        finally:
            with self._change:
                chore.is_taken = chore.is_done
                self._change.notify_all()


def _knowing(hashes: Hashes, function: Callable[[], T]) -> tuple[T, Hashes]:
    hashes.adopt()
    before = Hashes.here()
    return function(), Hashes.here().without(before)


def _first_open(chores: Sequence[Chore]) -> Chore | None:
    return next((chore for chore in chores if chore.is_open), None)
