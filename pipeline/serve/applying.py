"""Applies the waiting changes, by running the command line's Wash in a process of its own."""

import datetime
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable

import yaml

from pipeline.api import Table
from pipeline.errors import WashError, explaining_storage
from pipeline.review.workbook import ANSWERS, FROM_THE_BROWSER
from pipeline.serve.ledger import Ledger
from pipeline.storage.location import Location
from pipeline.workspace.folder import ENTITIES

WORDS = {same: word for word, same in ANSWERS.items()}
FINISHED_PHASE = re.compile(r"(\w+).*? \d+\.\d s( |$)")


class Applying:
    """One Wash, from the press of the button until its result is open."""

    def __init__(self, ledger: Ledger, reopen: Callable[[], object]) -> None:
        self.lines: list[str] = []  # all that the Wash has printed
        self.progress, self.is_running, self.has_failed = 0.0, True, False
        self._phases = [phase["phase"] for phase in ledger.result.summary["phases"]]
        self._scratch = tempfile.TemporaryDirectory(prefix="dwm-")
        with explaining_storage():
            self._process = subprocess.Popen(
                _command(ledger, Location.of(self._scratch.name)),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
        self._thread = threading.Thread(target=self._follow, args=[reopen])
        self._thread.start()

    @property
    def failure(self) -> str:
        """What the Wash said, without the phases that it finished."""
        said = [line for line in self.lines if not FINISHED_PHASE.match(line)]
        return "\n".join(said) or "It was stopped, perhaps for lack of memory."

    def stop(self) -> None:
        """End the Wash, which leaves the last result and the waiting changes as they were."""
        self._process.terminate()
        self.wait()

    def wait(self) -> None:
        self._thread.join()

    def _follow(self, reopen: Callable[[], object]) -> None:
        try:
            with self._scratch, self._process as process:
                for line in process.stdout or ():
                    self._note(line.rstrip())
            self.has_failed = process.returncode != 0
            if not self.has_failed:
                reopen()
        except WashError as error:
            self.lines.append(str(error))
        finally:
            self.is_running = False

    def _note(self, line: str) -> None:
        """Progress is the place that the finished phase had in the last run."""
        self.lines.append(line)
        if (phase := FINISHED_PHASE.match(line)) and phase[1] in self._phases:
            place = (self._phases.index(phase[1]) + 1) / (len(self._phases) + 1)
            self.progress = max(self.progress, place)


def _command(ledger: Ledger, scratch: Location) -> list[str]:
    out = ledger.result.folder
    command = [sys.executable, "-P", "-m", "luigi", "--module", "pipeline", "Wash"]
    command.append(f"--out={out.address}")
    if answers := ledger.answers():
        names = ledger.result.names(end for pair in answers for end in pair)
        rows = [(WORDS[same], names[left], names[right]) for (left, right), same in answers.items()]
        # Parquet keeps any id exactly. Under an earlier file's name, an answer might count as old.
        file = scratch / f"{FROM_THE_BROWSER}{datetime.datetime.now():%Y-%m-%d-%H%M%S}.parquet"
        Table(rows, ["verdict", "left", "right"], orient="row").write_parquet(file.address)
        # A result is as private as all that it is made from, so this must be no more so.
        shutil.copymode((out / ENTITIES).address, file.address)
        command.append(f"--verdicts={file.address}")
    if settings := ledger.pending.settings():
        command.append(f"--settings={yaml.safe_dump(settings)}")
    return command
