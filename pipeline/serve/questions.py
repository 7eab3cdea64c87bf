"""Chooses the next question at once, while a thread learns from the last answer."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor

from pipeline.phases.learning.review import SAMPLE_SHARES
from pipeline.serve.ledger import Ledger, chains
from pipeline.serve.lessons import Teacher
from pipeline.serve.result import Pair


class Questions:
    def __init__(self, ledger: Ledger, teacher: Teacher) -> None:
        self.ledger, self.teacher = ledger, teacher
        self.lesson = teacher.lesson(ledger.verdicts())
        self._thread, self._lock = ThreadPoolExecutor(1), threading.Lock()
        self._learning: Future[None] | None = None

    @property
    def is_behind(self) -> bool:
        """Whether there are answers that the lesson does not know yet."""
        return self.lesson.verdicts != self.ledger.verdicts()

    def next(self, only_sampled: bool = False) -> Pair | None:
        """Return the pair to ask about, or None if there is none left."""
        if (pair := self._next(only_sampled)) is None and self.is_behind:
            self.catch_up()
            return self._next(only_sampled)
        return pair

    def learn(self) -> None:
        """Start on a new lesson if one is due. Raises what the last attempt failed with."""
        with self._lock:
            if (last := self._learning) and not last.done():
                return
            self._learning = self._thread.submit(self._learn) if self.is_behind else None
        if last:
            last.result()

    def catch_up(self) -> None:
        """Wait for a lesson that knows every answer."""
        self._thread.submit(self._learn).result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _learn(self) -> None:
        if self.is_behind:
            self.lesson = self.teacher.lesson(self.ledger.verdicts())

    def _next(self, only_sampled: bool) -> Pair | None:
        """Mix the samples in as the workbook does, and skip what the answers imply."""
        lesson, verdicts = self.lesson, self.ledger.verdicts()
        chained = chains(verdicts)
        apart = {chained(pair) for pair, same in verdicts.items() if same is False}

        def is_open(pair: Pair) -> bool:
            left, right = chained(pair)
            return pair not in verdicts and left != right and (left, right) not in apart

        queue = [*lesson.doubtful, *lesson.sampled[True], *lesson.sampled[False]]
        if only_sampled:
            queue = lesson.sampled[True]
        elif (due := _sample_due(len(verdicts))) is not None:
            queue = [*lesson.sampled[due], *queue]
        return next(filter(is_open, queue), None)


def _sample_due(answered: int) -> bool | None:
    """Return whether the next question is from the linked or the unlinked sample, if from any."""
    between = round(1 / sum(SAMPLE_SHARES.values()))
    if (answered + 1) % between:
        return None
    return bool((answered + 1) % round(1 / SAMPLE_SHARES[False]))
