"""The Spark engine: a DataFrame whose rows are Arrow batches, with a partition for each part."""

import functools
import warnings
from collections.abc import Callable, Iterator

import pyarrow as pa
from pyspark.sql import DataFrame

from pipeline.engines.exchange import Piece, Serializer, Stage, feeders, run_packed
from pipeline.engines.spark_session import cause_of, cores, described, for_workers, session_for
from pipeline.errors import WashError
from pipeline.flow.rows import Rows
from pipeline.flow.stored import Sink
from pipeline.planning.secrets import resolved, scrubbed
from pipeline.settings import SparkSettings
from pipeline.storage.location import Location

SCHEMA = "part int, side int, origin int, sequence int, rows binary"
PIECES = pa.schema({name: pa.binary() if name == "rows" else pa.int32() for name in Piece._fields})

# Our Arrow batches never pass through pandas, so its version does not matter.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")


class SparkEngine:
    def __init__(self, settings: SparkSettings, serializer: Serializer) -> None:
        self.settings, self.serializer = settings, serializer
        self.session = session_for(settings)

    def __str__(self) -> str:
        return described(self.session)

    @property
    def cores(self) -> int:
        return cores(self.session)

    def run(self, rows: Rows, sink: Sink, progress: Callable[[float], None]) -> None:
        with self.serializer.job(sink) as job:
            pieces = self._pieces(Stage(rows, sink), job)
            try:
                pieces.collect()  # the last tasks write to the sink, and so return nothing
            except Exception as error:
                conf = self.settings.conf
                cause = scrubbed(cause_of(error), conf, resolved("spark", "conf", conf))
                raise WashError(f"A Spark job failed: {cause}") from None
        progress(1)

    def _pieces(self, stage: Stage, job: Location) -> DataFrame:
        parts = stage.rows.parts
        if sides := [self._pieces(feeder, job) for feeder in feeders(stage.rows)]:
            inbox = functools.reduce(lambda a, b: a.union(b), sides).repartition(parts, "part")
        else:
            inbox = self.session.range(parts, numPartitions=parts).withColumnRenamed("id", "part")
        work = functools.partial(_work, self.serializer.pack(stage, job))
        return inbox.mapInArrow(for_workers(work), SCHEMA)


def _work(packed: bytes, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    inboxes: dict[int, list[Piece]] = {}
    for batch in batches:
        for row in batch.to_pylist():
            inbox = inboxes.setdefault(row["part"], [])
            if "rows" in row:  # a first stage gets only the numbers of its parts
                inbox.append(Piece(**row))
    for part, inbox in inboxes.items():
        for piece in run_packed(packed, part, inbox):
            yield pa.RecordBatch.from_pylist([piece._asdict()], PIECES)
