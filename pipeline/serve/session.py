"""All that the server holds of a result folder. It follows the folder from one run to the next."""

import contextlib
import threading

from pipeline.errors import Mistake, explaining_storage
from pipeline.flow.cache import forget_shards_in
from pipeline.graph.saved import open_result
from pipeline.serve.applying import Applying
from pipeline.serve.ledger import Ledger
from pipeline.serve.lessons import Teacher
from pipeline.serve.questions import Questions
from pipeline.serve.result import OpenResult, scratch
from pipeline.serve.search import Index
from pipeline.storage.location import Location
from pipeline.storage.locks import lock_at
from pipeline.workspace.folder import LOCK, SUMMARY, ResultFolder


class Unavailable(Mistake):
    """The folder has no result that can be opened at present."""


class Desk:
    """One result, with its index, its waiting changes and its questions."""

    def __init__(self, folder: ResultFolder) -> None:
        self.stamp = (folder.location / SUMMARY).stamp
        self.result = OpenResult(folder, open_result(folder.location))
        self.index, self.ledger = Index(self.result), Ledger(self.result)
        with contextlib.ExitStack() as stack:
            teacher = Teacher(self.result, stack.enter_context(scratch(self.result.work)))
            self.questions = Questions(self.ledger, teacher)
            stack.callback(self.questions.close)
            self.close = stack.pop_all().close


class Session:
    """Only one serves a folder at a time, since two would overwrite each other's answers."""

    def __init__(self, location: Location) -> None:
        self.folder = ResultFolder(location)
        self.applying: Applying | None = None  # the last press of the button
        self._desk: Desk | None = None
        self.changing = threading.RLock()  # held to make a change, and to open another result
        if not location.is_local:
            raise Mistake(f"Serve needs a folder on this machine. Copy {location} to one.")
        self._check()
        self._lock = lock_at(self.folder.work / "serve.lock")
        if not self._lock.acquire():
            raise Mistake(f"{location} is being served already. Use that server, or stop it.")

    @property
    def is_applying(self) -> bool:
        return bool(self.applying and self.applying.is_running)

    def desk(self) -> Desk:
        """Return the present result, which is opened anew if a run has replaced it."""
        with self.changing, explaining_storage():
            summary = self.folder.location / SUMMARY
            if not (self._desk and summary.exists() and summary.stamp == self._desk.stamp):
                self.forget()
                self._check()
                self._desk = Desk(self.folder)
            return self._desk

    def forget(self) -> None:
        """Let go of the result, so that the next page opens it again."""
        with self.changing:
            if self._desk:
                self._desk.close()
                forget_shards_in(self.folder.work)
            self._desk = None

    def apply(self) -> None:
        with self.changing:
            if not self.is_applying and (ledger := self.desk().ledger).count:
                self._check()
                self.applying = Applying(ledger, self.desk)

    def close(self) -> None:
        if self.applying:
            self.applying.stop()
        self.forget()
        self._lock.release()

    def _check(self) -> None:
        out, lock = self.folder.location, self.folder.work / LOCK
        if lock.exists():
            if not (probe := lock_at(lock)).acquire():
                raise Unavailable(f"A run is in progress in {out}. Try again when it has ended.")
            probe.release()
        task = (self.folder.summary() or {}).get("task")
        if task is None:
            raise Unavailable(f"{out} holds no result. Give --out that of a Wash.")
        if task != "Wash":
            raise Unavailable(f"{out} holds the result of a {task}. Run Wash on it first.")
