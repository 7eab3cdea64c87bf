"""The mrjob script. Each input line lists parts, and each shuffled line is an Arrow batch."""

import atexit
import base64
import errno
import gc
import json
import pickle
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mrjob.job import MRJob
from mrjob.protocol import BytesProtocol
from mrjob.step import MRStep

Line = tuple[bytes, bytes]


class Exchange(MRJob):
    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = BytesProtocol

    def configure_args(self) -> None:
        super().configure_args()
        self.add_file_arg("--tasks", help="the pickled job, and the level of the mappers")
        self.add_passthru_arg("--reduce", action="store_true")

    def steps(self) -> list[MRStep]:
        reducer = {"reducer": self.reduce_part} if self.options.reduce else {}
        return [MRStep(mapper=self.map_parts, **reducer)]

    # These two import the pipeline themselves, so that the launching process starts quickly.

    def map_parts(self, _: None, line: str) -> Iterator[Line]:
        """Run the first level. At a later one, send on what the last job's reducers have left."""
        from pipeline.engines.exchange import run_part

        job, level = self._job_and_level()
        for part in json.loads(line.rpartition("\t")[2]):  # Hadoop puts an offset first
            if level == 0:
                pieces = run_part(job.content, level, part, [])
            else:
                left = job.folder / f"{level}-{part}.pickle"
                pieces = iter(pickle.loads(left.read()) if left.exists() else [])
            for target, *numbers, rows in pieces:
                yield b"%d" % target, b"%d %d %d %d " % tuple(numbers) + base64.b64encode(rows)

    def reduce_part(self, key: bytes, values: Iterator[bytes]) -> Iterator[Line]:
        from pipeline.engines.exchange import Piece, run_part

        (job, level), part = self._job_and_level(), int(key)
        inbox = (
            Piece._make([part, *map(int, numbers), base64.b64decode(rows)])
            for *numbers, rows in map(bytes.split, values)
        )
        # What is for the next job stays beside the checkpoints, which are private.
        if onward := list(run_part(job.content, level + 1, part, inbox)):
            (job.folder / f"{level + 1}-{part}.pickle").write(pickle.dumps(onward))
        yield key, b"written"

    def _job_and_level(self) -> Any:
        return pickle.loads(Path(self.options.tasks).read_bytes())


if __name__ == "__main__":
    gc.set_threshold(100_000)  # A short task would spend a sixth of its time on scanning modules.
    atexit.register(gc.freeze)
    try:
        Exchange.run()
    except PermissionError:
        # A task that is shut out of --out cannot leave a report there, but its status gets through.
        traceback.print_exc()
        sys.exit(errno.EACCES)
