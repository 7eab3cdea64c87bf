"""The mrjob script. Each input line lists parts, and each shuffled line is an Arrow batch."""

import base64
import json
import pickle
from collections.abc import Iterator
from pathlib import Path

from mrjob.job import MRJob
from mrjob.protocol import BytesProtocol
from mrjob.step import MRStep

Line = tuple[bytes, bytes]


class Exchange(MRJob):
    HADOOP_INPUT_FORMAT = "org.apache.hadoop.mapred.lib.NLineInputFormat"  # a mapper for each line
    INTERNAL_PROTOCOL = OUTPUT_PROTOCOL = BytesProtocol

    def configure_args(self) -> None:
        super().configure_args()
        self.add_file_arg("--tasks", help="the packed stages of the mappers, then the reducer's")
        self.add_passthru_arg("--reduce", action="store_true")

    def steps(self) -> list[MRStep]:
        reducer = {"reducer": self.reduce_part} if self.options.reduce else {}
        return [MRStep(mapper=self.map_parts, **reducer)]

    # These two import the pipeline themselves, so that the launching process starts quickly.

    def map_parts(self, _: None, line: str) -> Iterator[Line]:
        from pipeline.engines.exchange import run_packed

        tasks = self._tasks()
        for task, part in json.loads(line.rpartition("\t")[2]):  # Hadoop puts an offset first
            for piece in run_packed(tasks[task], part, []):
                numbers = b"%d %d %d" % (piece.side, piece.origin, piece.sequence)
                yield b"%d" % piece.part, numbers + b" " + base64.b64encode(piece.rows)

    def reduce_part(self, key: bytes, values: Iterator[bytes]) -> Iterator[Line]:
        from pipeline.engines.exchange import Piece, run_packed

        inbox = [
            Piece(int(key), int(side), int(origin), int(sequence), base64.b64decode(rows))
            for side, origin, sequence, rows in map(bytes.split, values)
        ]
        list(run_packed(self._tasks()[-1], int(key), inbox))
        yield key, b"written"

    def _tasks(self) -> list[bytes]:
        return list(pickle.loads(Path(self.options.tasks).read_bytes()))


if __name__ == "__main__":
    Exchange.run()
